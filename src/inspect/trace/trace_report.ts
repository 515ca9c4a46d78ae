import { nameOf } from "../../air/refs.ts";
import { counted, type Phrase, type Report, spellDuration, type TimelineRow, toned } from "../report.ts";
import { callTree, errorCodeOf, factOf, type Moment, type Span } from "./call_tree.ts";
import type { StoredTrace } from "./check_trace.ts";

/** Deeper calls are drawn at this depth, so that recursion leaves room for the rest of the row. */
const DEEPEST_INDENT = 12;

/** These are told by the row of their call. */
const FOLDED = /^(call_completed|agent_capability_selected|\w+_authorized)$/;

export function traceReport(trace: StoredTrace): Report {
  const { run } = trace;
  const root = callTree(trace);
  const resumes = root.events.filter(({ waited }) => waited !== undefined);
  const rows = [...rowsUnder(root, 0)];
  const length = root.last.elapsed;
  const attempts = resumes.length > 0 ? `, over ${resumes.length + 1} attempts` : "";
  return {
    kind: "Trace",
    title: root.name || "of a run that did not start",
    facts: [
      ["run", run.run_id],
      ["outcome", outcomeOf(root)],
      ["started", new Date(root.first.time).toISOString()],
      ["ran for", spellDuration(length) + attempts],
      ["made", counted(rows.filter(({ caption }) => caption === "tool").length, "tool call")],
      ...run.air_digest ? [["program", `${run.module_ref} ${run.air_digest.slice(0, 12)}`] as [string, string]] : [],
    ],
    timeline: { length, resumes: resumes.map(({ elapsed }) => elapsed), rows },
    tables: [],
  };
}

function* rowsUnder({ events, children, failure }: Span, depth: number): Generator<TimelineRow> {
  const told = events.filter((event) => !FOLDED.test(event.kind) && (event !== failure || depth === 0));
  const indexOf = (item: Span | Moment): number => "first" in item ? item.first.index : item.index;
  for (const item of [...told, ...children].sort((a, b) => indexOf(a) - indexOf(b))) {
    if ("first" in item) {
      yield callRow(item, depth);
      yield* rowsUnder(item, Math.min(depth + 1, DEEPEST_INDENT));
    } else {
      const [label, ...details] = describe(item);
      yield { depth, label: label!, start: item.elapsed, details: details.filter(({ text }) => text !== "") };
    }
  }
}

function callRow(span: Span, depth: number): TimelineRow {
  const { kind, name, branch, first, last, events, failure } = span;
  const outcome = outcomeOf(span);
  const duration = last.elapsed - first.elapsed;
  // The call's own figure is finer than the clock, but counts only the attempt in which it ended.
  const measured = Number(last.payload.get("duration_ms"));
  const details = [
    ...span.outcome === "completed" ? [] : [outcome],
    ...failure && events.includes(failure) ? particulars(failure) : [],
    ...events.flatMap(authorityOf),
  ];
  return {
    depth,
    caption: kind,
    label: toned(outcome.tone, branch === undefined ? name : `${name} [${branch}]`),
    start: first.elapsed,
    duration: measured >= 0 && Math.abs(measured - duration) < 2 ? measured : duration,
    details: [...new Map(details.map((detail) => [detail.text, detail])).values()],
  };
}

function outcomeOf({ outcome, failure }: Span): Phrase {
  if (failure) return toned("refused", `failed: ${errorCodeOf(failure)}`);
  return toned(outcome === "completed" ? "plain" : "guarded", outcome.replaceAll("_", " "));
}

function authorityOf(event: Moment): Phrase[] {
  const fact = (name: string): string => factOf(event, name);
  switch (event.kind) {
    case "tool_binding_authorized":
      return [
        ...fact("grants") ? [toned("muted", `grants ${fact("grants").replaceAll(", ", " + ")}`)] : [],
        fact("fences") ? toned("muted", `fence ${fact("fences").replaceAll(", ", " + ")}`) : toned("open", "no fence"),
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
      return [toned("muted", event.waited === undefined ? "started" : `resumed after ${spellDuration(event.waited)}`)];
    case "run_completed":
      return [toned("muted", `ended: ${fact("status")}`), toned("muted", fact("reason"))];
    case "human_approval_requested":
      return [toned("guarded", "approval requested"), prefixed("expires", "expires_at")];
    case "human_approval_paused":
      return [toned("guarded", "paused for approval")];
    case "human_approval_decided":
      return [toned("guarded", `approval: ${fact("decision")}`), prefixed("by", "subject_ref")];
    case "user_interaction_shown":
      return [toned("muted", fact("interaction") === "ask" ? "asked a question" : "showed a message")];
    case "fallback_selected":
      return [
        toned("guarded", `fallback: ${nameOf(fact("fallback_ref")) || "stop"}`),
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
