import { html } from "hono/html";
import { documentOf } from "../../../core/json/jsonc.ts";
import type { Trace, TraceEvent } from "../../../core/runtime/trace.ts";
import { may } from "../../../host/rights.ts";
import type { Action, CallValues, StoredRun } from "../../../host/run_records.ts";
import { formatDuration, type TimelineRow } from "../../../tooling/inspect/report.ts";
import { checkTrace } from "../../../tooling/inspect/trace/check_trace.ts";
import { traceReport } from "../../../tooling/inspect/trace/trace_report.ts";
import type { Visit } from "../visit.ts";
import { facts, type Html, numberCursor, pager, phrase } from "./parts.ts";
import { excerpt } from "./value.ts";

const PAGE_SIZE = 200;
const MAX_INDENT = 5;

/** `touba inspect`'s timeline, with each call's values for whoever may read them. */
export function timeline(visit: Visit, run: StoredRun, trace: Trace): Html {
  const told = withNames(withoutPauses(trace), visit.site.runs.records.actions(run));
  const { rows, length } = traceReport(checkTrace(documentOf("the trace", told))).timeline!;
  const calls = may(visit.caller, "read_values") ? visit.site.runs.records.calls(run, trace.events) : [];
  const byKey = new Map(calls.map((call) => [call.key, call]));
  const from = numberCursor(visit) ?? 0;
  const to = from + PAGE_SIZE;
  return html`
    <ol class="card steps">${rows.slice(from, to).map((row) => step(row, length, byKey.get(row.key ?? "")))}</ol>
    ${pager(visit, to < rows.length ? to : undefined, ["Back to the start", "Later steps"])}
  `;
}

/** Drops the events for pauses, since the row that says how long the run waited already shows them. */
function withoutPauses(trace: Trace): Trace {
  const isPause = ({ kind, payload }: TraceEvent): boolean =>
    kind === "human_approval_paused" || (kind === "run_completed" && String(payload.reason).endsWith("_pending"));
  return { ...trace, events: trace.events.filter((event) => !isPause(event) || event === trace.events.at(-1)) };
}

/** Adds who retried or cancelled, which a trace does not say. It is whoever last did so before the event. */
function withNames(trace: Trace, actions: Action[]): Trace {
  function named(event: TraceEvent): TraceEvent {
    const { kind, payload, observed_at } = event;
    const isRetry = kind === "tool_call_retried" && payload.by === "operator";
    if (!isRetry && !(kind === "run_completed" && payload.status === "cancelled")) return event;
    const by = actions.findLast(({ kind, at }) =>
      kind === (isRetry ? "retry" : "cancellation") && Date.parse(at!) <= Date.parse(observed_at)
    )?.by;
    return by ? { ...event, payload: { ...payload, subject_ref: by } } : event;
  }
  return { ...trace, events: trace.events.map(named) };
}

function step(row: TimelineRow, length: number, call: CallValues | undefined): Html {
  const { depth, caption, label, start, duration, details } = row;
  // A little room at each end keeps the first and the last dot whole.
  const percent = (ms: number): number => Math.round(960 * ms / Math.max(length, 1)) / 10;
  const shape = duration === undefined
    ? html`<circle cx="${2 + percent(start)}%" cy="8" r="3.5" />`
    : html`<rect class="${caption === "tool" ? "work" : "caller"}" x="${2 + percent(start)}%" y="3" width="${
      Math.max(percent(duration), 1)
    }%" height="10" rx="3" />`;
  return html`
    <li>
      <div class="what depth-${Math.min(depth, MAX_INDENT)}">
        ${caption ? html`<strong>${label.text}</strong> <span class="muted">${caption}</span>` : phrase(label)}
        <small>${details.map(phrase)}</small>
      </div>
      <svg class="${label.tone}" height="16" aria-hidden="true">${shape}</svg>
      <span class="took">${duration !== undefined && formatDuration(duration)}</span>
      ${call && callValues(call, row)}
    </li>
  `;
}

function callValues(call: CallValues, { depth }: TimelineRow): Html {
  return html`
    <details id="call-${call.key}" class="depth-${Math.min(depth, MAX_INDENT)}">
      <summary>Arguments and result</summary>
      ${facts([
        ["Arguments", call.arguments === undefined ? "Not kept" : excerpt(call.arguments)],
        call.result !== undefined && ["Result", excerpt(call.result)],
        call.error && ["Error", call.error.code],
      ])}
    </details>
  `;
}
