import type { Effect, EffectReceipt, HandlerResponse } from "../../../../sdk/wire.ts";
import { type DecodeOptions, decodeValue } from "../../air/decode.ts";
import type { Tool, Value } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import { nameOf } from "../../air/refs.ts";
import type { LeakGuard } from "../../authority/leaks/leak_guard.ts";
import { refuseLeak } from "../../authority/leaks/leaks.ts";
import { placeInBinding } from "../../authority/manifest/manifest.ts";
import { checkConstraints } from "../../authority/rules/constraints.ts";
import { isServerTool } from "../../authority/servers/server_refs.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { isObject } from "../../json/is_object.ts";
import { capped } from "../expressions/weigh.ts";
import { type Failure, toFailure } from "../failure.ts";
import type { Reply, ReportedError } from "../ports/handlers.ts";
import type { Host } from "../ports/host.ts";
import type { Admitted } from "./admit.ts";

/** The outcome of a dispatch, as the journal keeps it. */
export type Outcome = (Receipt & { value: Value }) | Failed;

/** `retry_at` is when the binding's `retry` makes the call again. */
export type Failed = Receipt & { failure: Failure; reported?: ReportedError; retry_at?: number };

interface Receipt {
  effect: EffectReceipt["outcome"];
  receipt_ref?: string;
}

type ResultRules = Pick<Admitted, "tool" | "guard"> & Partial<Pick<Admitted, "manifest" | "binding">>;

const MAX_MESSAGE_LENGTH = 1000;
const RESPONSE_KEYS = { true: ["ok", "value", "effect_receipt"], false: ["ok", "error", "effect_receipt"] };
const EFFECT_OUTCOMES: unknown[] = ["applied", "not_applied", "unknown"];

/** Validates what a handler said. Nothing in a reply is trusted, and no secret in it reaches the outcome. */
export function validateReply(host: Host, call: Admitted, reply: Reply): Outcome {
  const { manifest, tool, request, guard } = call;
  const failed = (error: ToubaError): { failure: Failure } => ({
    failure: toFailure(error.at(placeInBinding(manifest, tool.ref, "handler"))),
  });
  if (reply.kind !== "answered") {
    return { effect: reply.kind === "unsent" ? "not_applied" : "unknown", ...failed(reply.error) };
  }
  const violation = findViolation(reply.response, tool, request.effect);
  if (violation) return { effect: "unknown", ...failed(invalidResponse(tool, violation)) };

  const response = reply.response as HandlerResponse;
  const receipt = request.effect && response.effect_receipt;
  const effect = receipt?.outcome ?? (response.ok ? "applied" : request.effect ? "unknown" : "not_applied");
  const kept = receipt?.receipt_ref ? { receipt_ref: publicText(guard, receipt.receipt_ref) } : {};
  if (!response.ok) {
    const reported = guard.find(reply.reported) === undefined ? reply.reported : undefined;
    return { effect, ...kept, ...failed(reportedError(call, response.error)), ...reported && { reported } };
  }
  if (effect === "unknown") return { effect, ...kept, ...failed(outcomeUnknown(tool)) };
  try {
    const value = checkResult(host, call, response.value ?? null);
    return { effect, ...kept, value };
  } catch (thrown) {
    if (!(thrown instanceof ToubaError)) throw thrown;
    return { effect, ...kept, ...failed(thrown) };
  }
}

/** The checks on a tool's result, whether a handler gave it or an operator who resolved its effect. */
export function checkResult({ program, todaysProgram }: Host, call: ResultRules, result: unknown): Value {
  const { manifest, tool, binding, guard } = call;
  refuseLeak(guard, result, "SecretValueInResult", `the result of ${nameOf(tool.ref)}`);
  // The handler may return fields that were added after this run's program, and the current manifest may constrain
  // them.
  const whole = todaysProgram && asTodaysResult(todaysProgram, tool, result);
  const value = decodeResult(program, tool, result, { guard, dropUnknown: whole !== undefined });
  if (manifest && binding) checkConstraints(manifest, tool, binding, "output", whole ?? value);
  return value;
}

/** Decodes a result with the current program's types. Returns `undefined` if it does not fit those either. */
function asTodaysResult(program: Program, { ref }: Tool, result: unknown): Value | undefined {
  const tool = program.find(ref);
  if (tool?.kind !== "tool" || tool.gives === null) return undefined;
  const decoded = decodeValue(program, tool.gives, result);
  return "value" in decoded ? decoded.value : undefined;
}

function decodeResult(program: Program, tool: Tool, result: unknown, options: DecodeOptions): Value {
  if (isServerTool(tool)) return result as Value;
  if (tool.gives === null) return capped(result as Value, tool);
  const decoded = decodeValue(program, tool.gives, result, options);
  if ("value" in decoded) return decoded.value;
  const { fault } = decoded;
  const message = `the result of ${nameOf(tool.ref)} is not what it gives: ${fault.message}`;
  throw new ToubaError("ToolOutputSchemaInvalid", message, { help: `fix the result where it is made: ${fault.help}` });
}

/** Makes outside text safe for a diagnostic. It is masked before it is truncated, or half a secret could remain. */
export function publicText(guard: LeakGuard, text: string): string {
  const masked = guard.redact(text);
  return guard.find(masked) === undefined ? masked.slice(0, MAX_MESSAGE_LENGTH).toWellFormed() : "[redacted-secret]";
}

function findViolation(response: unknown, tool: Tool, effect: Effect | undefined): string | undefined {
  if (!isObject(response) || typeof response.ok !== "boolean") return 'is not an object with "ok" true or false';
  const known = RESPONSE_KEYS[`${response.ok}`];
  if (Object.keys(response).some((key) => !known.includes(key))) return `has a key other than ${known.join(", ")}`;
  const { ok, error, effect_receipt: receipt } = response;
  if (ok && tool.gives !== null && !("value" in response)) return 'has no "value"';
  if (!ok && !(isObject(error) && typeof error.code === "string" && typeof error.message === "string")) {
    return 'has no "error" with a code and a message';
  }
  if (effect === undefined || receipt === undefined || receipt === null) return undefined;
  if (
    !isObject(receipt) || !EFFECT_OUTCOMES.includes(receipt.outcome) || typeof (receipt.receipt_ref ?? "") !== "string"
  ) {
    return `has a malformed effect_receipt, whose outcome is one of ${EFFECT_OUTCOMES.join(", ")}`;
  }
  const isOwn = receipt.effect_id === effect.effect_id && receipt.request_digest === effect.request_digest;
  return isOwn ? undefined : "has the effect_receipt of another effect";
}

export function outcomeUnknown(tool: Tool): ToubaError {
  return new ToubaError(
    "EffectOutcomeUnknown",
    `${nameOf(tool.ref)} was dispatched, and may or may not have taken effect`,
    {
      help: "find out from the system that it writes to, then say which with touba runs resolve",
      facts: { effect_outcome: "unknown" },
    },
  );
}

function invalidResponse(tool: Tool, violation: string): ToubaError {
  return new ToubaError("ToolHandlerInvalidResponse", `the response of ${nameOf(tool.ref)}'s handler ${violation}`, {
    help: 'answer {"ok":true,"value":…} or {"ok":false,"error":{"code":…,"message":…}}, as @touba/sdk does',
  });
}

function reportedError({ tool, binding, guard }: Admitted, error: { code: string; message: string }): ToubaError {
  // The code goes into the trace, so it is accepted only if it is a plain identifier.
  const isPlain = /^[\w.:-]{1,128}$/.test(error.code) && guard.find(error.code) === undefined;
  const code = isPlain ? error.code : "UnnamedHandlerError";
  const test = binding.handler.command === "deno" ? "test (touba handler test)" : "own tests";
  const helps = new Map([
    [
      "UnhandledHandlerError",
      `see the real exception with --handler-logs or in the handler's ${test}, or its line with --handler-diagnostics`,
    ],
    ["HandlerNotImplemented", "write the handler's run function"],
  ]);
  const message = `the handler of ${nameOf(tool.ref)} reported ${code}: ${publicText(guard, error.message)}`;
  return new ToubaError("ToolHandlerReportedError", message, {
    help: helps.get(code) ??
      "fix what the handler reports (--handler-logs shows its output), or catch it with on failure handler",
    facts: { handler_error_code: code },
  });
}
