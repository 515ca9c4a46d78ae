/** OTLP's JSON encoding: hex ids, enums as integers, 64-bit integers as decimal strings, and no nulls. */
import { sha256 } from "../../../core/digest.ts";
import { VERSION } from "../../../core/version.ts";
import { type CallSpan, callTree, errorCodeOf, factOf, type Moment } from "./call_tree.ts";
import type { StoredTrace } from "./check_trace.ts";

const SPAN_KIND_INTERNAL = 1;
const STATUS_CODE_ERROR = 2;

/** The GenAI operation for each kind of call, and the attribute that names its target. */
const OPERATIONS = new Map([
  ["tool", ["execute_tool", "gen_ai.tool.name"]],
  ["agent", ["invoke_agent", "gen_ai.agent.name"]],
  ["skill", ["invoke_workflow", "gen_ai.workflow.name"]],
  ["strategy", ["invoke_workflow", "gen_ai.workflow.name"]],
]);

type Attribute = [key: string, value: string | number | boolean | string[] | null | undefined];

/** One export request, on one line. Ids derive from the run's, so exporting a run again gives the same spans. */
export async function toOtlp(trace: StoredTrace): Promise<string> {
  const { run } = trace;
  const root = callTree(trace);
  const traceId = (await sha256(run.run_id)).slice(0, 32);
  const spans = [];
  const queue: [CallSpan, parentSpanId?: string][] = [[root]];
  for (const [span, parentSpanId] of queue) {
    const spanId = (await sha256(`${run.run_id}:${span.key}`)).slice(0, 16);
    const own: Attribute[] = span === root
      ? Object.entries(run).map(([key, value]) => [`touba.${key}`, value])
      : callAttributes(span);
    spans.push({ traceId, spanId, parentSpanId, ...describe(span, own) });
    for (const child of span.children) queue.push([child, spanId]);
  }
  const resource = { attributes: attributes([["service.name", "touba"]]) };
  const request = {
    resourceSpans: [{ resource, scopeSpans: [{ scope: { name: "touba", version: VERSION }, spans }] }],
  };
  // A lone surrogate has no UTF-8, and a collector would refuse the whole request for it.
  return `${JSON.stringify(request, (_key, value) => typeof value === "string" ? value.toWellFormed() : value)}\n`;
}

function describe({ kind, name, first, last, events, outcome, failure }: CallSpan, own: Attribute[]): object {
  const code = failure && errorCodeOf(failure);
  return {
    name: `${OPERATIONS.get(kind)?.[0] ?? kind} ${name}`.trim(),
    kind: SPAN_KIND_INTERNAL,
    startTimeUnixNano: nanoseconds(first),
    endTimeUnixNano: nanoseconds(last),
    attributes: attributes([...own, ["touba.outcome", outcome], ["error.type", code]]),
    events: events.filter((event) => event.kind !== "call_completed").map((event) => ({
      timeUnixNano: nanoseconds(event),
      name: `touba.${event.kind}`,
      attributes: attributes([...event.payload].map(([key, value]) => [`touba.${key}`, value])),
    })),
    status: failure ? { code: STATUS_CODE_ERROR, message: code } : {},
  };
}

function callAttributes({ kind, name, first, branch, events }: CallSpan): Attribute[] {
  const tokens = (side: string): Attribute => {
    const counts = events.map(({ payload }) => payload.get(side)).filter((count) => typeof count === "number");
    return [`gen_ai.usage.${side}`, counts.length > 0 ? counts.reduce((sum, count) => sum + count) : undefined];
  };
  const [operation, nameKey] = OPERATIONS.get(kind) ?? [];
  const only = (wanted: string, value: string): string | undefined => kind === wanted ? value : undefined;
  return [
    ["gen_ai.operation.name", operation],
    ...nameKey ? [[nameKey, name] satisfies Attribute] : [],
    ["gen_ai.tool.call.id", only("tool", factOf(first, "call_id"))],
    ["gen_ai.agent.id", only("agent", factOf(first, "target_ref"))],
    tokens("input_tokens"),
    tokens("output_tokens"),
    ["touba.target_ref", factOf(first, "target_ref")],
    ["touba.branch", branch],
    ["code.file.path", first.air_ref?.file],
    ["code.line.number", first.air_ref?.line],
  ];
}

function attributes(all: Attribute[]): object[] {
  return all.flatMap(([key, value]) => value === null || value === undefined ? [] : [{ key, value: anyValue(value) }]);
}

function anyValue(value: NonNullable<Attribute[1]>): object {
  if (Array.isArray(value)) return { arrayValue: { values: value.map(anyValue) } };
  if (typeof value === "number") return Number.isSafeInteger(value) ? { intValue: `${value}` } : { doubleValue: value };
  return typeof value === "boolean" ? { boolValue: value } : { stringValue: value };
}

function nanoseconds({ time }: Moment): string {
  return `${BigInt(time) * 1_000_000n}`;
}
