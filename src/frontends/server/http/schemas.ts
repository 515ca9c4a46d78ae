import { PHASES } from "../../../core/runtime/phase.ts";
import { EVENT_KINDS, TRACE_VERSION } from "../../../core/runtime/trace.ts";

export interface ObjectSchema {
  type: "object";
  properties: Record<string, object>;
  required: string[];
}

export const TEXT = { type: "string" };
const MAYBE_TEXT = { type: ["string", "null"] };
const STATUS = { enum: ["queued", "running", "interrupted", "success", "failure", "stopped", "cancelled"] };
const PHASE = { enum: PHASES };

/** An object with all of `required`, and any of `optional`. */
export function fields(required: Record<string, object>, optional: Record<string, object> = {}): ObjectSchema {
  return { type: "object", properties: { ...required, ...optional }, required: Object.keys(required) };
}

export function named(name: string): object {
  return { $ref: `#/components/schemas/${name}` };
}

function listOf(items: object): object {
  return { type: "array", items };
}

const FAULT = fields({ code: TEXT, message: TEXT, help: TEXT });

const EFFECT = { id: TEXT, tool_ref: TEXT, effect_id: TEXT, arguments: {} };
const APPROVAL = {
  id: TEXT,
  approval_ref: TEXT,
  context: { description: "What is being approved" },
  policy: { type: "object" },
  initiator: MAYBE_TEXT,
  previous_signer: MAYBE_TEXT,
  expires_at: MAYBE_TEXT,
};

/** The schemas of the responses that are the same for every program. */
export const SCHEMAS = {
  Error: fields({ error: FAULT }),
  Accepted: fields({ run_id: TEXT, status: STATUS, phase: PHASE }),
  EventAccepted: fields({ run_id: TEXT }),
  RunPage: fields({
    runs: listOf(fields({
      run_id: TEXT,
      entry_ref: TEXT,
      trigger_ref: MAYBE_TEXT,
      status: STATUS,
      phase: PHASE,
      reason: MAYBE_TEXT,
      created_at: TEXT,
      updated_at: TEXT,
      initiator: MAYBE_TEXT,
      older_program: { type: "boolean" },
      wake_at: MAYBE_TEXT,
      stuck: { anyOf: [{ type: "null" }, FAULT], description: "Why the run cannot go on" },
    })),
    next_cursor: MAYBE_TEXT,
  }),
  ApprovalPage: fields({
    approvals: listOf(fields({ run_id: TEXT, entry_ref: TEXT, ...APPROVAL })),
    next_cursor: MAYBE_TEXT,
  }),
  MarkList: fields({
    marks: listOf(
      fields({ identity: TEXT, since: TEXT, source: fields({ kind: TEXT, ref: TEXT }, { call_id: TEXT }) }),
    ),
  }),
  TraceEvent: fields({
    event_id: TEXT,
    sequence_index: { type: "integer" },
    observed_at: TEXT,
    kind: { enum: EVENT_KINDS },
    air_ref: { type: ["object", "null"] },
    payload: { type: "object" },
  }),
};

/** The schema of `touba-run-result-v1`. `result` is the schema of what the program's entries give. */
export function runSchema(result: object): object {
  return fields({
    schema_version: { const: "touba-run-result-v1" },
    run_id: TEXT,
    status: STATUS,
    reason: MAYBE_TEXT,
    phase: PHASE,
    result,
    errors: listOf(FAULT),
    messages: listOf(fields({ interaction_ref: TEXT, text: TEXT })),
    pending_interactions: listOf(fields({ id: TEXT, interaction_ref: TEXT, prompt: TEXT })),
    pending_approvals: listOf(fields(APPROVAL)),
    unresolved_effects: listOf(fields(EFFECT)),
    trace: fields({
      trace_protocol_version: { const: TRACE_VERSION },
      run: fields({ run_id: TEXT, air_digest: MAYBE_TEXT, module_ref: MAYBE_TEXT, entry_ref: MAYBE_TEXT }),
      events: listOf(named("TraceEvent")),
    }),
  }, {
    resolvable_effects: listOf(fields(EFFECT, { acted: { const: true } })),
    pending_waits: listOf(fields({ id: TEXT, until: TEXT })),
    values: fields({
      calls: listOf(
        fields({ key: TEXT, tool_ref: TEXT }, { arguments: {}, result: {}, error: fields({ code: TEXT }) }),
      ),
      actions: listOf(fields({ kind: TEXT, question_id: MAYBE_TEXT, by: MAYBE_TEXT, at: MAYBE_TEXT }, { value: {} })),
    }, { inputs: { type: "object" } }),
  });
}
