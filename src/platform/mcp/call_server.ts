import { TEXT } from "../../core/air/refs.ts";
import { describeRefusal, type NetworkRefusal } from "../../core/authority/grants/network_refusal.ts";
import { checkConstraints } from "../../core/authority/rules/constraints.ts";
import { asServed } from "../../core/authority/servers/served_tool.ts";
import { isFeatureTool, isFromPins, mcpHandlerOf } from "../../core/authority/servers/server_refs.ts";
import { signatureOf } from "../../core/authority/servers/wire_signature.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { isObject } from "../../core/json/is_object.ts";
import { mayHoldLongInteger, parseExact } from "../../core/json/long_integer.ts";
import type { Dispatch, Reply, ReportedError } from "../../core/runtime/ports/handlers.ts";
import type { Secrets } from "../../core/runtime/ports/secrets.ts";
import { describeDenial, findDenial } from "../handlers/explain_denial.ts";
import type { Connection } from "./connection.ts";
import { explainError, type NoResult } from "./explain_error.ts";
import { type Json, META, objectOf } from "./protocol.ts";
import type { ServerAnswer } from "./server_channel.ts";

/** The request that a call to a tool stands for. */
function requestOf({ program, tool, binding, args }: Dispatch): { method: string; params: Json } {
  const handler = mcpHandlerOf(binding)!;
  if (!isFromPins(binding)) {
    const encoded = signatureOf(program, tool, handler).encodeArguments(args);
    return { method: "tools/call", params: { name: handler.tool, arguments: encoded } };
  }
  if (isFeatureTool(handler.tool)) return { method: String(args.method), params: { ...objectOf(args.params) } };
  return { method: "tools/call", params: { name: handler.tool, arguments: args } };
}

/** Sends one call that the gate has allowed. `answer` says why there was no result, if there was none. */
export async function callServer(
  connection: Connection,
  call: Dispatch,
  secrets: Secrets,
): Promise<{ answer: ServerAnswer; reply: Reply }> {
  const { binding, request: { effect }, meta, client, signal } = call;
  const { server } = mcpHandlerOf(binding)!;
  const { method, params } = requestOf(call);
  if (effect || meta) params._meta = { ...meta, ...effect && { "touba/effect_id": effect.effect_id } };
  const refusals: NetworkRefusal[] = [];
  const endCall = connection.transport!.beginCall(call, (refusal) => {
    refusals.push(refusal);
    call.onRefusedHost(refusal);
  });
  const listener = client?.listenerFor(server);
  const answer = await connection.request(method, params, { signal, timeoutMs: binding.timeout_ms, listener });
  endCall();

  if (answer.kind === "refused") {
    if (exceeds(answer.error, binding.max_payload_bytes)) return { answer, reply: failed({ kind: "too_large" }, call) };
    const { error } = answer;
    const denial = findDenial(connection.bound, error.message);
    const message = denial ? `${error.message} (${describeDenial(denial)})` : error.message;
    return { answer, reply: reported(`McpError:${error.code}`, message, { error: { ...error, message } }) };
  }
  if (answer.kind !== "result") return { answer, reply: failed(answer, call) };
  const content = method === "tools/call" ? answer.result.content ?? [] : [];
  if (!Array.isArray(content) || !content.every(isObject)) return { answer, reply: failed({ kind: "garbled" }, call) };
  const isPassed = isFromPins(binding);
  const result = isPassed ? passedResult(answer) : answer.result;
  if (isPassed && exceeds(result, binding.max_payload_bytes, answer.text)) {
    return { answer, reply: failed({ kind: "too_large" }, call) };
  }
  // A client joins the text blocks, so a secret could span two. The joined text goes to the gate, to be refused or
  // masked.
  const joined = content.length > 1 ? content.map(textOf).join("") : undefined;
  if (joined && secrets.current(call.caller.initiator).guard.find(joined) !== undefined) {
    const refused: Reply = { kind: "answered", response: { ok: true, value: joined } };
    return { answer, reply: result.isError === true ? reported("McpToolError", joined) : refused };
  }
  if (result.isError !== true) {
    const reply: Reply = isPassed
      ? { kind: "answered", response: { ok: true, value: result } }
      : typed(result, content, call);
    return { answer, reply };
  }
  const words = content.flatMap((block) => textOf(block) ?? []).join("\n");
  const denial = refusals.length > 0 ? undefined : findDenial(connection.bound, words);
  const advice = denial ? [describeDenial(denial)] : [];
  const notes = [...refusals.map((refusal) => `Touba refused a connection: ${describeRefusal(refusal)}`), ...advice]
    .map((text) => ({ type: "text", text }));
  const whole = notes.length > 0
    ? { ...result, content: [...content, ...notes], ...pendingMeta(result, refusals) }
    : result;
  return { answer, reply: reported("McpToolError", [words, ...advice].join("\n"), { result: whole }) };
}

/** Tells a framework that the call failed only because a host awaits approval, so that it pauses and does not retry. */
function pendingMeta({ _meta }: Json, refusals: NetworkRefusal[]): Json | undefined {
  const pending = refusals.find((refusal) => refusal.pending)?.pending;
  return pending && { _meta: { ...objectOf(_meta), "touba/pending": pending } };
}

/** A result as the server gave it, without the fields that are specific to its protocol revision. */
function passedResult({ result, text }: ServerAnswer & { kind: "result" }): Json {
  const exact = text !== undefined && mayHoldLongInteger(text) ? objectOf(objectOf(parseExact(text)).result) : result;
  if (!("resultType" in exact)) return exact;
  const { resultType: _type, _meta, ...rest } = exact;
  const { [META.serverInfo]: _info, ...meta } = objectOf(_meta);
  return Object.keys(meta).length > 0 ? { ...rest, _meta: meta } : rest;
}

/** A result as the value that an imported tool gives. */
function typed(result: Json, content: Json[], call: Dispatch): Reply {
  const { program, manifest, tool, binding } = call;
  const { structuredContent } = result;
  try {
    // A server's output rules are written for its whole result, and the gate sees only the typed value, so check here.
    if (binding.served) checkConstraints(manifest, asServed(tool, binding), binding.served, "output", result);
  } catch (thrown) {
    return { kind: "lost", error: asToubaError(thrown) };
  }
  const wantsText = tool.gives === TEXT || tool.gives === null;
  const texts = content.map(textOf);
  if (wantsText ? texts.includes(undefined) : structuredContent === undefined) {
    const what = wantsText ? "an image, a sound or a file, which Text cannot hold" : "no structured content";
    const help = wantsText
      ? "offer the server's own tool to the client, where all content passes"
      : "declare that the tool gives Text";
    // The tool did run, so the reply is `lost`. An ordinary error would suggest that it had no effect.
    const error = new ToubaError("McpContentUnsupported", `the MCP server answered with ${what}`, { help });
    return { kind: "lost", error };
  }
  const value = wantsText
    ? withData(texts as string[], structuredContent).join("\n")
    : signatureOf(program, tool, mcpHandlerOf(binding)!).decodeResult(structuredContent);
  if (exceeds(value, binding.max_payload_bytes)) return failed({ kind: "too_large" }, call);
  return { kind: "answered", response: { ok: true, value } };
}

function textOf(block: Json): string | undefined {
  const holder = block.type === "resource" ? objectOf(block.resource) : block;
  const text = block.type === "resource_link" ? block.uri : holder.text;
  return typeof text === "string" ? text : undefined;
}

/** Most servers repeat their structured content in a text block. For the others, it is added as the last line. */
function withData(texts: string[], data: unknown): string[] {
  if (data === undefined || data === null) return texts;
  const json = JSON.stringify(data);
  const squeezed = (text: string): string => text.replace(/\s/g, "");
  return texts.some((text) => squeezed(text) === squeezed(json)) ? texts : [...texts, json];
}

/** Whether a value's JSON is over `maxBytes`. If the message that held it is short enough, it needs no measuring. */
export function exceeds(value: unknown, maxBytes: number, message?: string): boolean {
  if (message !== undefined && message.length * 3 <= maxBytes) return false;
  return new TextEncoder().encode(JSON.stringify(value)).length > maxBytes;
}

/** The gate masks secrets in the message, and uses the effect contract to decide if the call may have taken effect. */
function reported(code: string, message: string, whole?: ReportedError): Reply {
  return { kind: "answered", response: { ok: false, error: { code, message } }, reported: whole };
}

function failed(cause: NoResult, { binding }: Dispatch): Reply {
  const error = explainError(cause, binding, `run ${mcpHandlerOf(binding)!.tool}`);
  return { kind: cause.kind === "unsent" || cause.kind === "expired" ? "unsent" : "lost", error };
}
