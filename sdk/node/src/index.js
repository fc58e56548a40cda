export { SandboxDied, SandboxError } from "./errors.js";
export { Sandbox } from "./sandbox.js";
export { tool } from "./tools.js";
