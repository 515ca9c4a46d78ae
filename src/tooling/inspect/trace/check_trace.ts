import * as v from "valibot";
import type { JsonDocument } from "../../../core/json/jsonc.ts";
import { checkShape, dictionary, object, oneOf, wholeNumber } from "../../../core/json/shape.ts";
import { TRACE_VERSION } from "../../../core/runtime/trace.ts";

/** Far past the deepest call path, and short enough that walking up one costs little. */
const MAX_ID_LENGTH = 4096;

const instant = v.pipe(
  v.string(),
  v.check(
    (text) => /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/.test(text) && Date.parse(text) >= 0 && text < "2500",
    'a time such as "2026-01-31T12:00:00.000Z"',
  ),
);

const fact = v.union(
  [v.string(), v.pipe(v.number(), v.finite()), v.boolean(), v.null(), v.array(v.string())],
  "a string, a number, true, false, null or a list of strings",
);

const event = object({
  event_id: v.pipe(v.string(), v.maxLength(MAX_ID_LENGTH, `at most ${MAX_ID_LENGTH} characters`)),
  sequence_index: wholeNumber(0),
  observed_at: instant,
  // Any kind is accepted, so that a trace from a later Touba with new kinds can still be read.
  kind: v.pipe(v.string(), v.regex(/^[a-z_]+$/, 'a kind of event, such as "call_started"')),
  air_ref: v.nullable(object({
    ref: v.string(),
    file: v.string(),
    line: v.optional(wholeNumber(0)),
    column: v.optional(wholeNumber(0)),
  })),
  payload: dictionary(v.string(), fact),
});

const trace = object({
  trace_protocol_version: oneOf([TRACE_VERSION]),
  run: object({
    run_id: v.string(),
    air_digest: v.nullable(v.string()),
    module_ref: v.nullable(v.string()),
    entry_ref: v.nullable(v.string()),
  }),
  events: v.pipe(v.array(event), v.nonEmpty("a list of at least one event")),
});

export type StoredTrace = v.InferOutput<typeof trace>;
export type StoredEvent = v.InferOutput<typeof event>;

export function checkTrace(document: JsonDocument): StoredTrace {
  return checkShape(document, trace, "InvalidTrace").value;
}
