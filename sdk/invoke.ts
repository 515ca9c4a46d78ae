import { ToubaHandlerError } from "./handler_error.ts";
import { ToolResult } from "./tool_result.ts";
import type { ToolContext, ToolDefinition } from "./types.ts";
import type { EffectReceipt, HandlerRequest } from "./wire.ts";

/** Runs a definition on one request, the same way under Touba and in a test. */
export async function invoke(
  definition: ToolDefinition,
  request: HandlerRequest,
  secrets: Record<string, string>,
  signal: () => AbortSignal,
): Promise<ToolResult<unknown>> {
  validateRequest(definition, request, secrets);
  const { inputSignature } = definition;
  const returned = await definition.run({
    request: inputSignature.length === 1 ? request.arguments[inputSignature[0]!.name] : request.arguments,
    context: contextOf(request, secrets, signal),
  });
  const { value, effectReceipt } = returned instanceof ToolResult ? returned : new ToolResult(returned, undefined);
  return new ToolResult(value ?? null, effectReceipt);
}

/** Touba has already decided that the call is allowed. This catches a handler that has drifted from its tool. */
function validateRequest(definition: ToolDefinition, request: HandlerRequest, secrets: Record<string, string>): void {
  const refuse = (code: string, message: string): never => {
    const effectReceipt = request.effect && receiptFor(request, { outcome: "not_applied" });
    throw new ToubaHandlerError(code, message, { effectReceipt });
  };
  const lacking = lackingField(definition);
  if (lacking) refuse("HandlerDefinitionInvalid", `defineTool needs ${lacking}`);
  if (definition.toolRef !== request.tool_ref) {
    refuse("HandlerToolRefMismatch", `this handler is for ${definition.toolRef}, and is bound to ${request.tool_ref}`);
  }
  for (const grant of definition.requiredGrants ?? []) {
    if (!request.grants.includes(grant)) refuse("HandlerGrantMissing", `this handler needs the grant ${grant}`);
  }
  for (const handle of definition.requiredSecretHandles ?? []) {
    if (!secrets[handle]) refuse("HandlerSecretMissing", `this handler needs the secret ${handle}`);
  }
  for (const { name } of definition.inputSignature) {
    if (Object.hasOwn(request.arguments, name)) continue;
    refuse("HandlerSignatureMismatch", `inputSignature lists ${name}, and the call has no argument of that name`);
  }
}

function lackingField(definition: ToolDefinition): string | undefined {
  const { toolRef, inputSignature, run } = definition;
  if (typeof toolRef !== "string") return 'toolRef, a string such as "tool:main/Greet"';
  if (!Array.isArray(inputSignature) || !inputSignature.every((entry) => typeof entry?.name === "string")) {
    return "inputSignature, an array with a { name, type_ref } for each argument";
  }
  if (typeof run !== "function") return "run, a function";
  for (const field of ["requiredGrants", "requiredSecretHandles"] as const) {
    if (!Array.isArray(definition[field] ?? [])) return `${field} to be an array`;
  }
  return undefined;
}

function contextOf(request: HandlerRequest, secrets: Record<string, string>, signal: () => AbortSignal): ToolContext {
  return {
    env: { ...secrets },
    arguments: request.arguments,
    grants: request.grants,
    secretHandles: request.secret_handles,
    limits: request.limits,
    executionContext: request.execution_context,
    effect: request.effect,
    createEffectReceipt: (receipt) => receiptFor(request, receipt),
    get signal(): AbortSignal {
      return signal();
    },
  };
}

function receiptFor(
  { effect }: HandlerRequest,
  { outcome, receipt_ref }: Pick<EffectReceipt, "outcome" | "receipt_ref">,
): EffectReceipt {
  if (effect) return { effect_id: effect.effect_id, request_digest: effect.request_digest, outcome, receipt_ref };
  throw new ToubaHandlerError(
    "HandlerEffectMissing",
    'a receipt needs an effect_contract of kind "external_write" in the binding',
  );
}
