/** These Node modules each take many milliseconds to load, so code on the start-up path loads them on first use. */

export const nodeCrypto = (): typeof import("node:crypto") => globalThis.process.getBuiltinModule("node:crypto");
export const nodeNet = (): typeof import("node:net") => globalThis.process.getBuiltinModule("node:net");
export const nodeChildProcess = (): typeof import("node:child_process") =>
  globalThis.process.getBuiltinModule("node:child_process");
export const nodeFs = (): typeof import("node:fs") => globalThis.process.getBuiltinModule("node:fs");
