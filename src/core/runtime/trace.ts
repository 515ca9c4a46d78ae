import type { Node, Ref } from "../air/model.ts";
import { placeOf } from "../air/refs.ts";
import type { Place } from "../errors/diagnostic.ts";
import { timestamp } from "./time.ts";

export const TRACE_VERSION = "touba-trace-v1";

export const EVENT_KINDS = [
  "run_started",
  "call_started",
  "call_completed",
  "tool_binding_authorized",
  "tool_call_retried",
  "untrusted_data_reached_tool",
  "rate_limit_exceeded",
  "network_access_refused",
  "secret_handle_authorized",
  "secret_handle_refused",
  "memory_access_authorized",
  "agent_invocation_authorized",
  "agent_decision_received",
  "agent_error_observed",
  "agent_capability_selected",
  "agent_capability_refused",
  "human_approval_requested",
  "human_approval_paused",
  "human_approval_decided",
  "user_interaction_shown",
  "wait_started",
  "wait_ended",
  "budget_limit_exceeded",
  "failure_detected",
  "failure_caught",
  "fallback_selected",
  "run_completed",
] as const;
export type EventKind = (typeof EVENT_KINDS)[number];

/** References, handles, codes, sizes and times. Never a business value, a message or a secret. */
export type Payload = Record<string, string | number | boolean | null | readonly string[] | undefined>;

export interface TraceEvent {
  /** Made of the call path, so an event has the same id on every replay. */
  event_id: string;
  sequence_index: number;
  observed_at: string;
  kind: EventKind;
  /** The declaration that the event is about, and the source position that led to it. */
  air_ref: ({ ref: Ref } & Place) | null;
  payload: Payload;
}

export interface Trace {
  trace_protocol_version: typeof TRACE_VERSION;
  run: { run_id: string; air_digest: string | null; module_ref: Ref | null; entry_ref: Ref | null };
  events: TraceEvent[];
}

/** Where in a run something happens. */
export interface Site {
  key: string;
  ref: Ref;
  node: Node;
}

const places = new WeakMap<Node, NonNullable<TraceEvent["air_ref"]>>();

/** A run's events. Those of earlier attempts stay, and a replay adds none of them again. */
export class TraceLog {
  readonly events: TraceEvent[];
  readonly #earlier: Set<string>;

  constructor(earlier: TraceEvent[] = []) {
    this.events = [...earlier];
    this.#earlier = new Set(earlier.map((event) => event.event_id));
  }

  /** `detail` tells apart several events of one kind at one site. */
  emit(kind: EventKind, site: Site | undefined, payload: Payload, detail?: string | number): void {
    const event_id = `${site?.key ?? "0"}:${kind}${detail === undefined ? "" : `:${detail}`}`;
    if (this.#earlier.size > 0 && this.#earlier.has(event_id)) return;
    const air_ref = site ? locate(site) : null;
    this.events.push({
      event_id,
      sequence_index: this.events.length,
      observed_at: timestamp(),
      kind,
      air_ref,
      payload,
    });
  }
}

function locate({ ref, node }: Site): TraceEvent["air_ref"] {
  let place = places.get(node);
  if (place?.ref !== ref) places.set(node, place = { ref, ...placeOf(node) });
  return place;
}
