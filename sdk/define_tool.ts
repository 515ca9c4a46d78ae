import { serve } from "./serve.ts";
import type { Run, ToolDefinition, ToolSignature } from "./types.ts";

let accept: (definition: ToolDefinition) => void | Promise<void> = serve;

/** Sends later definitions to `receiver` instead of serving them on stdin, so that a test can call them. */
export function divertDefinitions(receiver: (definition: ToolDefinition) => void): void {
  accept = receiver;
}

/**
 * Makes this file the handler of one tool. Write it last: Touba ends the process when it has its answers.
 *
 * ```ts ignore
 * import { Greet } from "../touba_tools.ts";
 *
 * await defineTool(Greet, ({ request }) => `Hello, ${request}`);
 * ```
 */
export function defineTool<Signature extends ToolSignature>(
  signature: Signature,
  run: Run<NoInfer<Signature>>,
): Promise<void>;
/**
 * The same, with the signature written by hand.
 *
 * ```ts ignore
 * await defineTool({
 *   toolRef: "tool:hello/Greet",
 *   inputSignature: [{ name: "name", type_ref: "Text" }],
 *   run: ({ request }) => `Hello, ${request}`,
 * });
 * ```
 */
// deno-lint-ignore no-explicit-any -- a handler that names no types may use its request freely
export function defineTool<Request = any, Result = unknown>(definition: ToolDefinition<Request, Result>): Promise<void>;
export async function defineTool<Signature extends ToolSignature>(
  signature: Signature,
  run?: Run<NoInfer<Signature>>,
): Promise<void> {
  // An invalid definition is served too, because a response can explain what is wrong and a crash cannot.
  const definition: unknown = run === undefined ? signature ?? {} : { ...signature, run };
  await accept(definition as ToolDefinition);
}
