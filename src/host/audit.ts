import type { Ref, Value } from "../core/air/model.ts";
import type { CallVerdict } from "../core/runtime/audit_events.ts";
import type { EventFilter, LoggedEvent } from "../platform/journal/audit_log.ts";
import type { RunStore } from "../platform/journal/run_store.ts";
import { callsOf, type CallValues } from "../platform/journal/run_values.ts";
import type { RunRecords } from "./run_records.ts";

/** A tool call as it now stands, or a connection that its handler was refused. */
export interface AuditRow {
  /** When the call started. */
  time: string;
  run_id: string;
  /** The run's initiator. */
  caller: string | null;
  tool: Ref;
  verdict: CallVerdict;
  code: string | null;
  approver: string | null;
  duration_ms: number | null;
  /** The host that was refused, or that a client reached, unless its name held a secret. */
  host?: string;
  arguments?: Value;
}

export type AuditFilter = Omit<EventFilter, "service" | "after" | "limit">;

const PAGE = 500;
const PRINTED_PAGE = 2000;

/** Yields the calls, most recently changed first. Pass an `id` as `before` to continue from that row. */
export function* audit({ store, scope }: RunRecords, filter: AuditFilter): Generator<{ id: number; row: AuditRow }> {
  const pageBefore = (before?: number): LoggedEvent[] =>
    store.audit.calls({ ...filter, service: scope?.service, before, limit: PAGE });
  for (let page = pageBefore(filter.before); page.length > 0; page = pageBefore(page.at(-1)!.id)) {
    yield* rowsOf(store, page, filter).map((row, index) => ({ id: page[index]!.id, row }));
  }
}

/** Yields the calls in the order in which they started, a page at a time, so that a long audit is never held whole. */
export function* auditByStart({ store, scope }: RunRecords, filter: AuditFilter): Generator<AuditRow[]> {
  for (const page of store.audit.callsByStart({ ...filter, service: scope?.service, limit: PRINTED_PAGE })) {
    yield rowsOf(store, page, filter);
  }
}

function rowsOf(store: RunStore, events: LoggedEvent[], { withValues }: AuditFilter): AuditRow[] {
  const runs = new Map<string, CallValues[]>();
  return events.map((event) => {
    const row = rowOf(event);
    if (withValues) row.arguments = event.arguments ?? storedArguments(store, event, runs);
    return row;
  });
}

function rowOf(event: LoggedEvent): AuditRow {
  const { caller = null, code = null, approver = null, duration_ms = null, host } = event;
  const { run_id, tool, verdict } = event as Required<LoggedEvent>;
  return { time: event.started_at ?? event.time, run_id, caller, tool, verdict, code, approver, duration_ms, host };
}

/** Reads a call's arguments from its run, which holds them until it is pruned. `runs` caches the runs already read. */
function storedArguments(
  store: RunStore,
  { run_id = "", step, kind }: LoggedEvent,
  runs: Map<string, CallValues[]>,
): Value | undefined {
  if (kind.startsWith("host_")) return undefined;
  if (!runs.has(run_id)) runs.set(run_id, store.has(run_id) ? callsOf(store, store.get(run_id)) : []);
  return runs.get(run_id)!.find(({ key }) => key === step)?.arguments;
}
