import type { Ref, Value } from "../core/air/model.ts";
import { nameOf } from "../core/air/refs.ts";
import { matchesPattern } from "../core/authority/manifest/servers.ts";
import { parseRoundKey, siteKeyOf } from "../core/runtime/journal_keys.ts";
import type { TraceEvent } from "../core/runtime/trace.ts";
import type { RunFilter, RunStore, RunSummary } from "../platform/journal/run_store.ts";
import { callsOf } from "../platform/journal/run_values.ts";

/**
 * What came of a call. One that is `refused` was stopped by a rule or a person, and one that `failed` by its handler.
 * One that is `unfinished` has no outcome yet.
 */
export type Verdict = "allowed" | "refused" | "failed" | "waiting" | "unfinished";

/** A tool call, or a connection that its handler was refused. */
export interface AuditRow {
  time: string;
  run_id: string;
  /** The run's initiator. */
  caller: string | null;
  tool: Ref;
  verdict: Verdict;
  code: string | null;
  approver: string | null;
  duration_ms: number | null;
  /** The host that was refused, unless its name held a secret. */
  host?: string;
  arguments?: Value;
}

export interface AuditFilter extends Pick<RunFilter, "initiator" | "since" | "scope" | "before"> {
  /** A tool's ref, `SERVER/NAME` or name, in which `*` stands for any text. */
  tool?: string;
  onlyRefused?: boolean;
  withValues?: boolean;
}

const PAGE = 500;

/** The rows of each run, from the newest run to the oldest. A run's `id` is the `before` that goes on from it. */
export function* audit(store: RunStore, filter: AuditFilter): Generator<{ id: number; rows: AuditRow[] }> {
  const { initiator, scope, since = "", tool, onlyRefused } = filter;
  const isWanted = (row: AuditRow): boolean =>
    row.time >= since && (!onlyRefused || row.verdict === "refused") && (tool === undefined || isNamed(row.tool, tool));
  let runs = store.list({ initiator, scope, before: filter.before, limit: PAGE });
  for (; runs.length > 0; runs = store.list({ initiator, scope, before: runs.at(-1)!.id, limit: PAGE })) {
    for (const run of runs) {
      // A run that started earlier may have been resumed since.
      if (run.updated_at < since && run.phase !== "running") continue;
      yield { id: run.id, rows: rowsOf(store, run, filter.withValues).filter(isWanted) };
    }
  }
}

function isNamed(ref: Ref, pattern: string): boolean {
  return [ref, ref.replace(/^tool:(mcp\.)?/, ""), nameOf(ref)].some((name) => matchesPattern(pattern, name));
}

function rowsOf(store: RunStore, run: RunSummary, withValues = false): AuditRow[] {
  const events = store.events(run);
  const { run_id, initiator: caller } = run;
  const rowFor = (time: string, tool: Ref, verdict: Verdict): AuditRow => ({
    time,
    run_id,
    caller,
    tool,
    verdict,
    code: null,
    approver: null,
    duration_ms: null,
  });
  const rows: AuditRow[] = [];
  const calls = new Map<string, { row: AuditRow; wasSent: boolean }>();

  for (const event of events) {
    const { kind, payload, observed_at } = event;
    const key = callKeyOf(event);
    const call = calls.get(key);
    if (kind === "call_started" && String(payload.target_ref).startsWith("tool:")) {
      rows.push(rowFor(observed_at, String(payload.target_ref), "unfinished"));
      calls.set(key, { row: rows.at(-1)!, wasSent: false });
    } else if (kind === "network_access_refused") {
      const host = typeof payload.host === "string" ? payload.host : undefined;
      rows.push({ ...rowFor(observed_at, String(payload.tool_ref), "refused"), code: String(payload.reason), host });
    } else if (kind === "agent_capability_refused" && String(payload.target_ref).startsWith("tool:")) {
      rows.push({ ...rowFor(observed_at, String(payload.target_ref), "refused"), code: "AgentCapabilityNotAllowed" });
    } else if (call) {
      call.wasSent ||= kind === "tool_binding_authorized";
      Object.assign(call.row, changeOf(event, call.row, call.wasSent));
    }
  }

  // A call to a tool that is not offered, or with wrong arguments, is a run that was refused before it began.
  const isRefusedAtStart = calls.size === 0 && run.entry_ref.startsWith("tool:") && run.status === "failure";
  if (isRefusedAtStart) rows.push({ ...rowFor(run.created_at, run.entry_ref, "refused"), code: run.reason });
  if (withValues && rows.length > 0) {
    const stored = store.get(run.run_id);
    if (isRefusedAtStart) rows.at(-1)!.arguments = stored.spec?.inputs;
    for (const { key, arguments: values } of callsOf(store, stored, events)) calls.get(key)!.row.arguments = values;
  }
  return rows;
}

/** The events of an approval carry the key of the call's round. */
function callKeyOf(event: TraceEvent): string {
  const key = siteKeyOf(event);
  return parseRoundKey(key)?.call ?? key;
}

function changeOf({ kind, payload, observed_at }: TraceEvent, row: AuditRow, wasSent: boolean): Partial<AuditRow> {
  switch (kind) {
    case "human_approval_requested":
      return { verdict: "waiting" };
    case "human_approval_decided": {
      const approver = typeof payload.subject_ref === "string" ? payload.subject_ref : null;
      if (payload.decision === "approved") return { verdict: "unfinished", approver };
      return { verdict: "refused", code: `human_approval_${payload.decision}`, approver };
    }
    case "call_completed":
      return { verdict: "allowed", code: null, duration_ms: Number(payload.duration_ms) };
    case "failure_detected": {
      const isRefusal = !wasSent || payload.failure_family === "authority";
      const duration_ms = Date.parse(observed_at) - Date.parse(row.time);
      return { verdict: isRefusal ? "refused" : "failed", code: String(payload.runtime_error_code), duration_ms };
    }
    default:
      return {};
  }
}
