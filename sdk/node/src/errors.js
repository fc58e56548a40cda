export class SandboxError extends Error {
  name = "SandboxError";
}

export class SandboxDied extends SandboxError {
  name = "SandboxDied";
}

/** The function did not run, so a resume need not doubt that it had no effect. */
export class InvalidArguments extends Error {}

/**
 * What a script is told of an exception. The stack stays here, since it shows the application's files.
 * @param {unknown} thrown
 */
export function describe(thrown) {
  try {
    const { name, message } = Object(thrown);
    if (typeof message !== "string")
      return typeof thrown === "object" ? JSON.stringify(thrown) : String(thrown);
    const kind = typeof name === "string" && name !== "Error" ? name : "";
    return [kind, message].filter(Boolean).join(": ") || "Error";
  } catch {
    return "the function threw a value that has no text";
  }
}
