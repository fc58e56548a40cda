class SandboxError(Exception):
    """A request could not be made. A script that fails raises nothing: its report says why."""


class SandboxDied(SandboxError):
    """The child process ended during a request, whose calls may have taken effect. The next request starts another."""


class ToolError(Exception):
    """Raise this in a function to give the script this message alone, without an exception's name before it."""


class InvalidArguments(ToolError):
    """The function was not called, so a resume may send the call again."""
