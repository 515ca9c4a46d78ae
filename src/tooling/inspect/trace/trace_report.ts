import { nameOf } from "../../../core/air/refs.ts";
import { formatDuration, type InspectReport, type Phrase, type TimelineRow, toned } from "../report.ts";
import { type CallSpan, callTree, errorCodeOf, factOf, type Moment } from "./call_tree.ts";
import type { StoredTrace } from "./check_trace.ts";

/** Deeper calls are drawn at this depth, so that recursion leaves room for the rest of the row. */
const MAX_INDENT = 12;

/** These events get no row, since their call's row already shows them. */
const FOLDED = /^(call_completed|agent_capability_selected|\w+_authorized)$/;

/** The wording for each reason that an attempt can end with. */
const ENDINGS: Record<string, string> = {
  completed: "succeeded",
  timeout: "ran out of time",
  explicit_stop: "stopped by the program",
  human_approval_rejected: "stopped by a rejection",
  human_approval_expired: "stopped, as the approval expired",
  human_approval_pending: "waiting for approval",
  user_input_pending: "waiting for an answer",
  wait_pending: "waiting for its time",
};

export function traceReport(trace: StoredTrace): InspectReport {
  const { run } = trace;
  const root = callTree(trace);
  const resumes = root.events.filter(({ waited }) => waited !== undefined);
  const rows = rowsOf(root);
  const length = root.last.elapsed;
  const attempts = resumes.length > 0 ? `, over ${resumes.length + 1} attempts` : "";
  return {
    kind: "Trace",
    title: root.name || "of a run that did not start",
    facts: [
      ["run", run.run_id],
      ["outcome", outcomeOf(root)],
      ["started", new Date(root.first.time).toISOString()],
      ["ran for", formatDuration(length) + attempts],
      ["tool calls", `${rows.filter(({ caption }) => caption === "tool").length}`],
      ...run.air_digest ? [["program", `${run.module_ref} ${run.air_digest.slice(0, 12)}`] as [string, string]] : [],
    ],
    timeline: { length, resumes: resumes.map(({ elapsed }) => elapsed), rows },
    tables: [],
  };
}

/** The run's own events fall between the rows of its calls, so that a pause shows where it happened. */
function rowsOf(root: CallSpan): TimelineRow[] {
  const rows: TimelineRow[] = [];
  const ofRun = root.events.toReversed();
  function catchUp(index: number): void {
    while (ofRun.length > 0 && ofRun.at(-1)!.index < index) rows.push(eventRow(ofRun.pop()!, 0));
  }
  function add(item: CallSpan | Moment, depth: number): void {
    catchUp(indexOf(item));
    if (!("first" in item)) return void rows.push(eventRow(item, depth));
    rows.push(callRow(item, depth));
    const told = item.events.filter((event) => !FOLDED.test(event.kind) && event !== item.failure);
    for (const inner of [...told, ...item.children].sort((a, b) => indexOf(a) - indexOf(b))) {
      add(inner, Math.min(depth + 1, MAX_INDENT));
    }
  }
  for (const call of root.children) add(call, 0);
  catchUp(Infinity);
  return rows;
}

function indexOf(item: CallSpan | Moment): number {
  return "first" in item ? item.first.index : item.index;
}

function eventRow(event: Moment, depth: number): TimelineRow {
  const [label, ...details] = describe(event);
  return { depth, label: label!, start: event.elapsed, details: details.filter(({ text }) => text !== "") };
}

function callRow(span: CallSpan, depth: number): TimelineRow {
  const { kind, name, branch, first, last, events, failure } = span;
  const outcome = outcomeOf(span);
  const duration = last.elapsed - first.elapsed;
  // The call's own `duration_ms` is more precise than the timestamps, but covers only the attempt in which it ended.
  const measured = Number(last.payload.get("duration_ms"));
  const details = [
    ...span.outcome === "completed" ? [] : [outcome],
    ...failure && events.includes(failure) ? particulars(failure) : [],
    ...events.flatMap(authorityOf),
  ];
  return {
    depth,
    caption: kind,
    key: span.key,
    label: toned(outcome.tone, branch === undefined ? name : `${name} [${branch}]`),
    start: first.elapsed,
    duration: measured >= 0 && Math.abs(measured - duration) < 2 ? measured : duration,
    details: [...new Map(details.map((detail) => [detail.text, detail])).values()],
  };
}

function outcomeOf({ outcome, failure }: CallSpan): Phrase {
  if (failure) return toned("refused", `failed: ${errorCodeOf(failure)}`);
  return toned(outcome === "completed" ? "plain" : "guarded", outcome.replaceAll("_", " "));
}

function authorityOf(event: Moment): Phrase[] {
  const fact = (name: string): string => factOf(event, name);
  switch (event.kind) {
    case "tool_binding_authorized":
      return [
        ...fact("grants") ? [toned("muted", `grants ${fact("grants").replaceAll(", ", " + ")}`)] : [],
        fact("fences")
          ? toned("muted", `sandbox ${fact("fences").replaceAll(", ", " + ")}`)
          : toned("open", "no sandbox"),
      ];
    case "secret_handle_authorized":
      return [toned("plain", `secret ${fact("secret_handle")}`)];
    case "memory_access_authorized":
      return [toned("plain", `memory ${nameOf(fact("memory_ref"))} (${fact("access")})`)];
    default:
      return [];
  }
}

/** An event's label, then its details. */
function describe(event: Moment): Phrase[] {
  const fact = (name: string): string => factOf(event, name);
  const prefixed = (word: string, name: string): Phrase => toned("plain", fact(name) && `${word} ${fact(name)}`);
  switch (event.kind) {
    case "run_started":
      return [toned("muted", event.waited === undefined ? "started" : `resumed after ${formatDuration(event.waited)}`)];
    case "run_completed":
      return [
        toned("muted", ENDINGS[fact("reason")] ?? fact("status").replace("failure", "failed")),
        fact("status") === "failure" ? toned("muted", fact("reason")) : prefixed("by", "subject_ref"),
      ];
    case "human_approval_requested":
      return [toned("guarded", "approval requested"), prefixed("expires", "expires_at")];
    case "human_approval_paused":
      return [toned("guarded", "paused for approval")];
    case "human_approval_decided":
      return [
        toned(fact("decision") === "approved" ? "guarded" : "refused", `approval: ${fact("decision")}`),
        prefixed("by", "subject_ref"),
      ];
    case "user_interaction_shown":
      return [toned("muted", fact("interaction") === "ask" ? "asked a question" : "showed a message")];
    case "wait_started":
      return [toned("muted", "began to wait"), prefixed("until", "until")];
    case "wait_ended":
      return [toned("muted", "the wait ended")];
    case "untrusted_data_reached_tool": {
      const sources = fact("source_refs").split(", ").map(nameOf).join(", ");
      return [toned("guarded", "untrusted data"), toned("plain", `from ${sources}`), prefixed("reached", "targets")];
    }
    case "tool_call_retried":
      return [
        toned("plain", `retried by ${fact("subject_ref") || `the ${fact("by")}`}`),
        prefixed("after", fact("handler_error_code") ? "handler_error_code" : "runtime_error_code"),
      ];
    case "failure_caught":
      return [toned("plain", `caught ${fact("runtime_error_code")}`)];
    case "fallback_selected":
      return [
        toned("plain", `fallback: ${nameOf(fact("fallback_ref")) || "stop"}`),
        prefixed("after", "runtime_error_code"),
      ];
    case "failure_detected":
      return [toned("refused", "failure"), toned("refused", errorCodeOf(event)), ...particulars(event)];
    default: {
      const tone = /_(refused|exceeded)$/.test(event.kind) ? "refused" : "plain";
      return [toned(tone, event.kind.replaceAll("_", " ")), ...particulars(event)];
    }
  }
}

function particulars(event: Moment): Phrase[] {
  const said = ["runtime_error_code", "failure_family"];
  const facts = [...event.payload.keys()].filter((name) => !said.includes(name) && factOf(event, name) !== "")
    .map((name) => `${name} ${factOf(event, name)}`);
  const place = event.air_ref?.line ? [`at ${event.air_ref.file}:${event.air_ref.line}`] : [];
  return [...facts, ...place].map((text) => toned("muted", text));
}
