import { nameOf } from "../../../core/air/refs.ts";
import type { StoredEvent, StoredTrace } from "./check_trace.ts";

export interface Moment extends StoredEvent {
  /** Its position in the trace. */
  index: number;
  /** The wall-clock time, adjusted so that it never goes backwards. */
  time: number;
  /** Since the start, without the waits between attempts. */
  elapsed: number;
  /** For the first event of a later attempt, how long the run had waited. */
  waited?: number;
}

/** A call, or at the root the run itself. */
export interface CallSpan {
  /** The call path. */
  key: string;
  /** `run`, or the kind in the target's ref. */
  kind: string;
  name: string;
  /** The item of a `parallel` that it works on. */
  branch: number | undefined;
  first: Moment;
  last: Moment;
  events: Moment[];
  children: CallSpan[];
  /** `completed`, `failed`, `unfinished`, or why the run stopped while it was under way. */
  outcome: string;
  failure: Moment | undefined;
}

/** Rebuilds the calls from the call paths that event ids start with. */
export function callTree({ run, events }: StoredTrace): CallSpan {
  const moments = momentsOf(events);
  const root = open("0", "run", nameOf(run.entry_ref ?? ""), moments[0]!);
  const spans = new Map([[root.key, root]]);
  for (const moment of moments) {
    // A tool's approval is filed under its round, `KEY_N`.
    const key = moment.event_id.split(":", 1)[0]!.replace(/_\d+$/, "");
    const owner = nearest(spans, key) ?? root;
    if (moment.kind !== "call_started" || spans.has(key)) {
      owner.events.push(moment);
      continue;
    }
    const target = factOf(moment, "target_ref");
    const span = open(key, /^[a-z]+(?=:)/.exec(target)?.[0] ?? "call", nameOf(target), moment);
    spans.set(key, span);
    owner.children.push(span);
  }

  root.last = moments.at(-1)!;
  const hasEnded = root.last.kind === "run_completed";
  const hasFailed = hasEnded && factOf(root.last, "status") === "failure";
  const reason = hasEnded ? factOf(root.last, "reason") : "unfinished";
  for (const child of root.children) settle(child, root.last, hasFailed ? "unfinished" : reason);
  return { ...root, outcome: hasFailed ? "failed" : reason, failure: hasFailed ? root.last : undefined };
}

/** A field of the payload as text, or nothing. */
export function factOf({ payload }: StoredEvent, name: string): string {
  const value = payload.get(name) ?? "";
  return Array.isArray(value) ? value.join(", ") : String(value);
}

export function errorCodeOf(failure: Moment): string {
  return factOf(failure, failure.kind === "run_completed" ? "reason" : "runtime_error_code");
}

function momentsOf(events: StoredEvent[]): Moment[] {
  let previous: Moment | undefined;
  return events.map((event, index) => {
    const time = Math.max(Date.parse(event.observed_at), previous?.time ?? 0);
    const gap = time - (previous?.time ?? time);
    const isResume = event.kind === "run_started" && index > 0;
    const elapsed = (previous?.elapsed ?? 0) + (isResume ? 0 : gap);
    return previous = { ...event, index, time, elapsed, waited: isResume ? gap : undefined };
  });
}

function open(key: string, kind: string, name: string, first: Moment): CallSpan {
  const item = /-(\d+)\.\d+$/.exec(key)?.[1];
  const branch = item === undefined ? undefined : Number(item);
  return { key, kind, name, branch, first, last: first, events: [], children: [], outcome: "", failure: undefined };
}

function nearest(spans: Map<string, CallSpan>, key: string): CallSpan | undefined {
  for (let end = key.length; end > 0; end = key.lastIndexOf(".", end - 1)) {
    const span = spans.get(key.slice(0, end));
    if (span) return span;
  }
  return undefined;
}

/** Only a call that succeeds has an event for its end, so the end of any other is worked out. */
function settle(span: CallSpan, runEnd: Moment, interruption: string): void {
  for (const child of span.children) settle(child, runEnd, interruption);
  const completion = span.events.find(({ kind }) => kind === "call_completed");
  span.failure = completion ? undefined : failureOf(span);
  span.outcome = completion ? "completed" : span.failure ? "failed" : interruption;
  const ends = span.children.filter(({ last }) => last !== runEnd).map(({ last }) => last);
  span.last = completion ?? (span.failure ? [...span.events, ...ends].reduce(later, span.failure) : runEnd);
  // A branch that was paused when its neighbour failed ends with their caller.
  for (const child of span.children) cutShort(child, span.last);
}

function cutShort(span: CallSpan, end: Moment): void {
  if (span.last.index <= end.index) return;
  span.last = later(span.first, end);
  for (const child of span.children) cutShort(child, span.last);
}

/** A failure is traced once, where it arises. It ends each caller in turn, up to one that catches it. */
function failureOf({ events, children }: CallSpan): Moment | undefined {
  const own = events.at(-1);
  // After a resume, a call that had failed may have gone on.
  if (own?.kind === "failure_detected" && own.index > (children.at(-1)?.first.index ?? 0)) return own;
  const caught = events.findLast(({ kind }) => kind === "fallback_selected" || kind === "failure_caught")?.index ?? 0;
  return children.find(({ failure }) => failure && failure.index > caught)?.failure;
}

function later(a: Moment, b: Moment): Moment {
  return b.index > a.index ? b : a;
}
