"""The child process, as bytes in and bytes out. It is kept from the terminal's Ctrl-C, which is the application's."""

import socket
import subprocess
import sys

# The binary gives its runs three seconds to finish their records, and then stops its servers.
MAX_EXIT_WAIT_SECONDS = 10
READ_BYTES = 1 << 16


class _Process:
    process: subprocess.Popen[bytes]

    def is_running(self) -> bool:
        return self.process.poll() is None

    def wait(self) -> int:
        try:
            return self.process.wait(MAX_EXIT_WAIT_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()


if sys.platform == "win32":

    class Child(_Process):
        def __init__(self, binary: str, folder: str) -> None:
            pipe, flags = subprocess.PIPE, subprocess.CREATE_NEW_PROCESS_GROUP
            self.process = subprocess.Popen(
                [binary, "sdk"], bufsize=0, stdin=pipe, stdout=pipe, cwd=folder, creationflags=flags
            )
            assert self.process.stdin and self.process.stdout
            self._input, self._output = self.process.stdin, self.process.stdout

        def fileno(self) -> int:
            return self._output.fileno()

        def read(self) -> bytes:
            return self._output.read(READ_BYTES)

        def write(self, data: bytes) -> None:
            rest = memoryview(data)
            while rest:
                rest = rest[self._input.write(rest) :]

        def end_input(self) -> None:
            self._input.close()

        def release(self) -> None:
            self._input.close()
            self._output.close()

else:

    class Child(_Process):
        def __init__(self, binary: str, folder: str) -> None:
            # The binary serves a socket with two thread switches fewer than a pipe.
            self._socket, theirs = socket.socketpair()
            with theirs:
                for end in self._socket, theirs:
                    end.setblocking(True)  # Whatever `socket.setdefaulttimeout` was told.
                try:
                    self.process = subprocess.Popen(
                        [binary, "sdk"],
                        stdin=theirs.fileno(),
                        stdout=theirs.fileno(),
                        cwd=folder,
                        start_new_session=True,
                    )
                except BaseException:
                    self._socket.close()
                    raise

        def fileno(self) -> int:
            return self._socket.fileno()

        def read(self) -> bytes:
            return self._socket.recv(READ_BYTES)

        def write(self, data: bytes) -> None:
            self._socket.sendall(data)

        def end_input(self) -> None:
            self._socket.shutdown(socket.SHUT_WR)

        def release(self) -> None:
            self._socket.close()
