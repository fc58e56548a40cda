// `node:os` and `node:tty`. Neither says anything about the host.

import { unsupported } from "../runtime/absent.js";
import { process } from "./process.js";

const ABSENT = "totalmem freemem loadavg uptime userInfo networkInterfaces".split(" ");

export const os = {
  ...Object.fromEntries(ABSENT.map((name) => [name, unsupported(`os.${name}`)])),
  EOL: "\n",
  constants: { errno: {}, signals: {} },
  tmpdir: () => "/tmp",
  homedir: () => "/tmp",
  hostname: () => "sandbox",
  platform: () => process.platform,
  type: () => "WASI",
  release: () => "0.2.0",
  arch: () => process.arch,
  endianness: () => "LE",
  availableParallelism: () => 1,
  /** Node too gives none where it cannot tell. */
  cpus: () => [],
};

export const tty = {
  isatty: () => false,
  ReadStream: unsupported("tty.ReadStream"),
  WriteStream: unsupported("tty.WriteStream"),
};
