/** `test` and `assert`, so that one test file runs under Deno and Node, and type-checks with neither's own types. */

import nodeAssert from "node:assert/strict";
import nodeModule from "node:module";

/** Registers a test with the runtime's own runner: `Deno.test` or `node:test`. */
export function test(name: string, body: () => void | Promise<void>): void {
  // The driver process is shared by the whole file, which Deno's sanitizers would report as a leak in the first test.
  if ("Deno" in globalThis) Deno.test({ name, fn: body, sanitizeOps: false, sanitizeResources: false });
  else nodeModule.createRequire(import.meta.url)("node:test").test(name, body);
}

/** The part of `node:assert/strict` that most tests need. */
export interface Assert {
  ok(value: unknown, message?: string): asserts value;
  equal(actual: unknown, expected: unknown, message?: string): void;
  notEqual(actual: unknown, expected: unknown, message?: string): void;
  deepEqual(actual: unknown, expected: unknown, message?: string): void;
  match(actual: string, pattern: RegExp, message?: string): void;
  rejects(work: Promise<unknown>, expected?: RegExp | object): Promise<void>;
}

/** `node:assert/strict` itself. */
export const assert: Assert = nodeAssert as Assert;
