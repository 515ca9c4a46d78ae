import { serve } from "./serve.ts";
import type { ToolDefinition } from "./types.ts";

let accept: (definition: ToolDefinition) => void | Promise<void> = serve;

/** From now on a definition goes to `receiver`, and stdin is left alone. */
export function divertDefinitions(receiver: (definition: ToolDefinition) => void): void {
  accept = receiver;
}

/**
 * Makes this file the handler of one tool. Write it last: Touba ends the process when it has its answers.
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
export async function defineTool<Request = any, Result = unknown>(
  definition: ToolDefinition<Request, Result>,
): Promise<void> {
  const { toolRef, inputSignature, run } = definition;
  if (typeof toolRef !== "string" || !Array.isArray(inputSignature) || typeof run !== "function") {
    throw new TypeError("defineTool needs toolRef (a string), inputSignature (an array) and run (a function)");
  }
  await accept(definition);
}
