import { divertDefinitions } from "./define_tool.ts";
import { invoke } from "./invoke.ts";
import type { ToolDefinition } from "./types.ts";
import { type Effect, type EffectReceipt, HANDLER_PROTOCOL, type HandlerRequest } from "./wire.ts";

/** The call that a test makes. */
export interface TestCall {
  /** By name, as in the tool's `takes`. One that is an Optional may be left out, `null` or its bare value. */
  arguments?: Record<string, unknown>;
  /** Values by handle, for `context.env`. */
  secrets?: Record<string, string>;
  /** By default, those that the handler requires. */
  grants?: string[];
  /** By default, the first attempt at a new effect. */
  effect?: Effect;
  signal?: AbortSignal;
  /** Receives the receipt that the handler returns with its value. */
  onReceipt?(receipt: EffectReceipt): void;
}

const definitions = new Map<string, Promise<ToolDefinition>>();
let lastLoad: Promise<unknown> = Promise.resolve();

/**
 * Calls a handler inside the test's own process, with no sandbox, and returns its value. What it throws is thrown here.
 *
 * ```ts ignore
 * const handler = new URL("./greet.handler.ts", import.meta.url);
 * const greeting = await callHandler(handler, { arguments: { name: "reader" } });
 * ```
 */
// deno-lint-ignore no-explicit-any -- a test that names no type may look into the value freely
export async function callHandler<Result = any>(handler: URL | string, call: TestCall = {}): Promise<Result> {
  const definition = await definitionAt(String(handler));
  const signal = call.signal ?? new AbortController().signal;
  const result = await invoke(definition, overTheWire(requestFor(definition, call)), call.secrets ?? {}, () => signal);
  if (result.effectReceipt) call.onReceipt?.(result.effectReceipt);
  return overTheWire(result.value) as Result;
}

/** Handlers are loaded one at a time, because only the order tells which file a definition came from. */
function definitionAt(url: string): Promise<ToolDefinition> {
  if (!definitions.has(url)) {
    const loading = lastLoad.then(() => load(url));
    definitions.set(url, loading);
    lastLoad = loading.catch(() => {});
  }
  return definitions.get(url)!;
}

async function load(url: string): Promise<ToolDefinition> {
  let found: ToolDefinition | undefined;
  divertDefinitions((definition) => void (found = definition));
  await import(new URL(url).href);
  if (found) return found;
  throw new Error(`${url} did not call defineTool while it loaded`);
}

function requestFor(definition: ToolDefinition, call: TestCall): HandlerRequest {
  return {
    protocol: HANDLER_PROTOCOL,
    operation: "invoke",
    tool_ref: definition.toolRef,
    call_id: "call:test",
    execution_context: { run_id: "run:test", caller_ref: null, agent_ref: null, agent_invocation_id: null },
    arguments: argumentsFor(definition, call.arguments ?? {}),
    grants: call.grants ?? [...definition.requiredGrants ?? []],
    secret_handles: Object.keys(call.secrets ?? {}),
    memory_accesses: [],
    limits: { timeout_ms: 5000, max_payload_bytes: 1024 * 1024 },
    effect: call.effect ?? { effect_id: crypto.randomUUID(), attempt_index: 0, request_digest: "test" },
  };
}

/**
 * Converts the arguments to what Touba would send. Optionals inside a record are left alone, because the signature does
 * not describe a record's fields.
 */
function argumentsFor({ inputSignature }: ToolDefinition, given: Record<string, unknown>): Record<string, unknown> {
  const listed = Array.isArray(inputSignature) ? inputSignature : [];
  return { ...given, ...Object.fromEntries(listed.map(({ name, type_ref }) => [name, asSent(type_ref, given[name])])) };
}

function asSent(type: string, value: unknown): unknown {
  const [, wrapper, inner = ""] = /^(list|optional):(.*)/.exec(type) ?? [];
  if (wrapper === "list" && Array.isArray(value)) return value.map((item) => asSent(inner, item));
  if (wrapper !== "optional") return value;
  if (value === undefined || value === null) return { present: false };
  return typeof value === "object" && "present" in value ? value : { present: true, value: asSent(inner, value) };
}

/** Round-trips a value through JSON, so that a test sees what Touba would: a date as text, and no `undefined`. */
function overTheWire<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value));
}
