/** These Node modules each take many milliseconds to load, so code on the start-up path loads them on first use. */
import process from "node:process";

export const nodeCrypto = (): typeof import("node:crypto") => process.getBuiltinModule("node:crypto");
export const nodeNet = (): typeof import("node:net") => process.getBuiltinModule("node:net");
export const nodeChildProcess = (): typeof import("node:child_process") =>
  process.getBuiltinModule("node:child_process");
