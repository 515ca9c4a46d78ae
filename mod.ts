/**
 * Touba as a library: compile a program, and run it through the same gate as the command.
 *
 * @module
 */
export { compile, run, type RunOptions } from "./src/library.ts";
export { ToubaError } from "./src/errors/touba_error.ts";
export type { Air } from "./src/air/model.ts";
export type { RunResult } from "./src/runtime/result.ts";
