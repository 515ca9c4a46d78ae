import { html } from "hono/html";
import { moduleOf, nameOf } from "../../../core/air/refs.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import type { CallVerdict } from "../../../core/runtime/audit_events.ts";
import { audit, type AuditFilter, type AuditRow } from "../../../host/audit.ts";
import { may, readableBy } from "../../../host/rights.ts";
import type { RunFilter, RunSummary } from "../../../host/run_records.ts";
import { formatDuration, type Tone, toned } from "../../../tooling/inspect/report.ts";
import type { Visit } from "../visit.ts";
import type { Page } from "./layout.ts";
import {
  badge,
  type Content,
  empty,
  heading,
  type Html,
  navLink,
  numberCursor,
  pager,
  runLink,
  standingOf,
  table,
  time,
  who,
} from "./parts.ts";

const PAGE_SIZE = 50;
const HOUR_MS = 3_600_000;
const PERIODS = {
  "Last hour": HOUR_MS,
  "Last 24 hours": 24 * HOUR_MS,
  "Last 7 days": 7 * 24 * HOUR_MS,
  "Last 30 days": 30 * 24 * HOUR_MS,
};

const STATES: Record<string, Pick<RunFilter, "phase" | "status" | "reason">> = {
  "Running": { phase: "running" },
  "Waiting": { phase: "waiting" },
  "Outcome unknown": { phase: "unresolved" },
  "Can be resumed": { phase: "resumable" },
  "Succeeded": { status: "success" },
  "Failed": { status: "failure" },
  "Rejected": { reason: "human_approval_rejected" },
  "Expired": { reason: "human_approval_expired" },
  "Cancelled": { status: "cancelled" },
};

const ONLY: Record<string, Pick<AuditFilter, "verdict" | "code">> = {
  Allowed: { verdict: "allowed" },
  Waiting: { verdict: "waiting" },
  Refused: { verdict: "refused" },
  Rejected: { code: "human_approval_rejected" },
  Expired: { code: "human_approval_expired" },
  Failed: { verdict: "failed" },
};

const VERDICTS: Record<CallVerdict, [Tone, string]> = {
  allowed: ["guarded", "Allowed"],
  refused: ["refused", "Refused"],
  failed: ["refused", "Failed"],
  waiting: ["open", "Waiting"],
  unfinished: ["muted", "Unfinished"],
};

export function runsPage(visit: Visit): Page {
  const { site } = visit;
  const filter = filterOf(visit, { entry: typed(visit, "entry"), input: typed(visit, "input") });
  const found = site.runs.records.list({ ...filter, ...chosen(visit, "state", STATES), limit: PAGE_SIZE + 1 });
  const runs = found.slice(0, PAGE_SIZE);
  const row = (run: RunSummary): Content[] => [
    [named(run.run_id, run.entry_ref), site.runs.isOlder(run) && html`<small>older program</small>`],
    [badge(standingOf(run)), detail(run.stuck?.code ?? (run.status === "failure" ? run.reason : null))],
    who(run.initiator),
    time(run.created_at, "date"),
  ];
  return activityPage(visit, "Runs", {
    filters: [
      choice(visit, "State", "state", STATES),
      field(visit, "Entry", "entry"),
      may(visit.caller, "read_values") && field(visit, "Input", "input"),
    ],
    list: runs.length > 0 && table("list", ["Run", "State", "Started by", "Started"], runs.map(row)),
    next: found.length > PAGE_SIZE ? runs.at(-1)!.id : undefined,
  });
}

export function auditPage(visit: Visit): Page {
  const name = typed(visit, "tool");
  const [tool, part] = name?.includes("*") ? [name, undefined] : [undefined, name];
  const filter = { ...filterOf(visit, { tool: part }), ...chosen(visit, "only", ONLY), tool };
  const { records } = visit.site.runs;
  const found = audit(records, filter).take(PAGE_SIZE + 1).toArray();
  const calls = found.slice(0, PAGE_SIZE).map(({ row }) => callRow(row, records.has(row.run_id)));
  const next = found.length > PAGE_SIZE ? found[PAGE_SIZE - 1]!.id : undefined;
  return activityPage(visit, "Calls", {
    filters: [choice(visit, "Verdict", "only", ONLY), field(visit, "Tool", "tool")],
    list: calls.length > 0 &&
      table("list", ["Tool", "Verdict", "Caller", "Decided by", "Took", "Time"], calls),
    next,
  });
}

function callRow(call: AuditRow, hasRun: boolean): Content[] {
  const decided = Object.keys(ONLY).find((name) => ONLY[name]!.code === call.code);
  return [
    named(hasRun ? call.run_id : undefined, call.tool),
    decided
      ? badge(toned("muted", decided))
      : [badge(toned(...VERDICTS[call.verdict])), detail(call.host ?? call.code)],
    who(call.caller),
    call.approver && html`<span class="narrow">decided by </span>${who(call.approver)}`,
    call.duration_ms !== null && formatDuration(call.duration_ms),
    time(call.time, "date"),
  ];
}

function activityPage(
  visit: Visit,
  title: "Runs" | "Calls",
  { filters, list, next }: { filters: Content[]; list: Html | false; next: number | undefined },
): Page {
  const seesAll = may(visit.caller, "read_all");
  const views = ["Runs", "Calls"].map((name) => navLink(`/console/${name.toLowerCase()}`, name === title, name));
  const body = html`
    ${heading(seesAll ? "Activity" : "Your activity", html`<nav class="switch" aria-label="Views">${views}</nav>`)}
    <form class="filters" role="search" autocomplete="off">
      ${filters} ${seesAll && field(visit, "Who", "who")} ${field(visit, "Run id", "run")} ${choice(
        visit,
        "When",
        "last",
        PERIODS,
      )}
      ${field(visit, "From", "from", "date")} ${field(visit, "To", "to", "date")}
      <input type="hidden" name="zone" value="${typed(visit, "zone")}">
      <button>Filter</button>
    </form>
    ${list || nothingFound(visit, title)} ${pager(visit, next, ["Newest", "Older"])}
  `;
  return { title, tab: "Activity", body };
}

function nothingFound({ query }: Visit, title: string): Html {
  if (query.entries().some(([name, text]) => text && name !== "zone")) {
    return empty("Nothing matches", "Try fewer filters, or a longer time.");
  }
  return empty(`No ${title.toLowerCase()} yet`, "Whatever agents and programs do through Touba is listed here.");
}

type Search = Pick<AuditFilter, "before" | "initiator" | "since" | "until"> & {
  containing: Record<string, string | undefined>;
};

/** `parts` are this view's own texts to look for. */
function filterOf(visit: Visit, parts: Search["containing"]): Search {
  const period = chosen(visit, "last", PERIODS);
  const starts = [
    period === undefined ? undefined : new Date(Date.now() - period).toISOString(),
    startOfDay(visit, "from", 0),
  ];
  return readableBy<Search>(visit.caller, {
    before: numberCursor(visit),
    since: starts.filter((start) => start !== undefined).sort().at(-1),
    until: startOfDay(visit, "to", 1),
    containing: { ...parts, initiator: typed(visit, "who"), run_id: typed(visit, "run") },
  });
}

/** Days are in the reader's time zone, which the script sends as `zone`. Without the script they are in UTC. */
function startOfDay(visit: Visit, name: string, daysLater: number): string | undefined {
  const day = typed(visit, name);
  if (day === undefined) return undefined;
  try {
    const start = Temporal.PlainDate.from(day).add({ days: daysLater }).toZonedDateTime(typed(visit, "zone") ?? "UTC");
    return new Date(start.epochMilliseconds).toISOString();
  } catch {
    throw new ToubaError("InvalidRequest", `"${name}" is not a day in a known time zone`, {
      help: "write it as 2030-01-31",
    });
  }
}

function typed({ query }: Visit, name: string): string | undefined {
  return query.get(name)?.trim() || undefined;
}

function field(visit: Visit, label: string, name: string, type = "text"): Html {
  const text = typed(visit, name);
  return html`<label>${label}<input type="${type}" name="${name}" value="${text}" autocapitalize="off" spellcheck="false"></label>`;
}

function choice({ query }: Visit, label: string, name: string, choices: object): Html {
  const option = (text: string): Html => html`<option ${query.get(name) === text && "selected"}>${text}</option>`;
  const options = [html`<option value="">Any</option>`, Object.keys(choices).map(option)];
  return html`<label>${label}<select name="${name}">${options}</select></label>`;
}

function chosen<T>({ query }: Visit, name: string, choices: Record<string, T>): T | undefined {
  return new Map(Object.entries(choices)).get(query.get(name) ?? "");
}

function named(runId: string | undefined, ref: string): Html {
  return html`${runId === undefined ? nameOf(ref) : runLink(runId, nameOf(ref))} <small>${moduleOf(ref)}</small>`;
}

function detail(text: string | null): Content {
  return text && html`<small class="code">${text}</small>`;
}
