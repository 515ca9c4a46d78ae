import type { Value } from "../../core/air/model.ts";
import { parseExact } from "../../core/json/long_integer.ts";
import { parseJson } from "../../core/json/parse_json.ts";
import { type AuditEvent, auditEventsOf, type AuditKind } from "../../core/runtime/audit_events.ts";
import type { TraceEvent } from "../../core/runtime/trace.ts";
import { allOf, contains, type SqlCondition } from "./run_rows.ts";
import type { Statements } from "./statements.ts";

/** The run that an event belongs to. A read that left no run in the journal has no `id`. */
export interface AuditedRun {
  id?: number;
  run_id?: string;
  initiator?: string | null;
  service?: string | null;
}

export interface LoggedEvent extends AuditEvent {
  /** Ids rise in commit order, so a reader that continues from its last id misses no event. */
  id: number;
  run_id?: string;
  /** The run's initiator. */
  caller?: string;
  /** Set only for a call that stored no run to hold them, and only until they are pruned. */
  arguments?: Value;
}

export interface EventFilter {
  /** Only those of the server with this name. */
  service?: string;
  initiator?: string;
  /** An instant, as `toISOString` writes it. */
  since?: string;
  until?: string;
  /** A tool's ref, `SERVER/NAME` or name, in which `*` stands for any text. */
  tool?: string;
  onlyRefused?: boolean;
  verdict?: AuditEvent["verdict"];
  code?: string;
  /** Substring matches, for a person's search. */
  containing?: { run_id?: string; tool?: string; initiator?: string };
  withValues?: boolean;
  /** Only events whose `id` is above `after` and below `before`. */
  after?: number;
  before?: number;
  limit: number;
}

/** A count of similar events, with their calls' total duration. `bucket_ms` is the smallest bucket that they fit in. */
export interface Tally extends Record<"tool" | "verdict" | "code", string | null> {
  kind: AuditKind;
  bucket_ms: number | null;
  count: number;
  total_ms: number;
}

type Row = Record<"time" | "kind" | "detail", string> & Record<"id", number>;

/** Arguments are kept only for people to read, so larger ones are dropped to keep the log small. */
const MAX_ARGUMENTS_LENGTH = 64 * 1024;
/** SQLite uses the index `audit_of_drift` only for a query that has its condition word for word. */
const IS_DRIFT = `(detail LIKE '%"code":"McpToolChanged"%' OR detail LIKE '%"code":"McpToolMissing"%')`;
const BY_START = "coalesce(detail ->> 'started_at', time), id";
const IS_LAST_OF_ITS_CALL = `step IS NULL OR NOT EXISTS (
  SELECT 1 FROM audit AS later WHERE later.run = audit.run AND later.step = audit.step AND later.id > audit.id)`;

/** The append-only log of what was called, refused and decided. Call the methods that write inside a transaction. */
export class AuditLog {
  constructor(private readonly database: Statements) {}

  /** `args` must hold no secret. */
  add({ time, kind, step, tool, verdict, ...detail }: AuditEvent, run: AuditedRun = {}, args?: unknown): void {
    const json = JSON.stringify(args);
    const kept = json !== undefined && json.length <= MAX_ARGUMENTS_LENGTH ? json : undefined;
    const known = [run.service, run.id, run.id === undefined ? undefined : step, run.run_id, run.initiator];
    this.database.run(
      `INSERT INTO audit (time, kind, service, run, step, run_id, caller, tool, verdict, detail, arguments)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      ...[time, kind, ...known, tool, verdict, JSON.stringify(detail), kept].map((value) => value ?? null),
    );
  }

  /** Adds the audit events for a new part of a run's trace. `args` are those of a read that stored no run. */
  addTrace(run: AuditedRun, trace: TraceEvent[], args?: unknown): void {
    const ofRun = (condition: SqlCondition): LoggedEvent[] =>
      run.id === undefined
        ? []
        : this.#select(allOf(["run = ? AND step IS NOT NULL", run.id], condition), "id DESC", -1);
    const events = auditEventsOf(trace, {
      lastOf: (step) => run.id === undefined ? undefined : this.lastOf(run.id, step),
      open: () => ofRun([`verdict IN ('waiting', 'unfinished') AND (${IS_LAST_OF_ITS_CALL})`]),
    });
    for (const event of events) this.add(event, run, event.step === undefined ? undefined : args);
  }

  lastOf(run: number, step: string): LoggedEvent | undefined {
    return this.#select(["run = ? AND step = ?", run, step], "id DESC", 1)[0];
  }

  /** Oldest first. */
  events(filter: EventFilter): LoggedEvent[] {
    return this.#select(matching(filter), "id", filter.limit, filter.withValues);
  }

  /** The last event of each call, and each refused host. Newest first. */
  calls(filter: EventFilter): LoggedEvent[] {
    return this.#select(matchingCalls(filter), "id DESC", filter.limit, filter.withValues);
  }

  /**
   * The same events in the order in which their calls started, in pages of `limit`. Only their ids are all in memory.
   */
  *callsByStart(filter: EventFilter): Generator<LoggedEvent[]> {
    const [where, ...values] = matchingCalls(filter);
    const sql = `SELECT json_group_array(id ORDER BY ${BY_START}) AS ids FROM audit WHERE ${where}`;
    const ids: number[] = JSON.parse(this.database.get<{ ids: string }>(sql, ...values)!.ids);
    for (let at = 0; at < ids.length; at += filter.limit) {
      const page = JSON.stringify(ids.slice(at, at + filter.limit));
      const events = this.#select(["id IN (SELECT value FROM json_each(?))", page], BY_START, -1, filter.withValues);
      // Retention may have deleted them meanwhile.
      if (events.length > 0) yield events;
    }
  }

  tally(filter: Partial<EventFilter>, bucketsMs: number[]): Tally[] {
    const [where, ...values] = matching(filter);
    const sql = `SELECT kind, tool, verdict, detail ->> 'code' AS code, count(*) AS count,
      total(detail ->> 'duration_ms') AS total_ms,
      (SELECT min(value) FROM json_each(?) WHERE value >= detail ->> 'duration_ms') AS bucket_ms
      FROM audit WHERE ${where} GROUP BY kind, tool, verdict, code, bucket_ms`;
    return this.database.all(sql, JSON.stringify(bucketsMs), ...values);
  }

  /** The last refusal of each tool that its server has changed, unless a later call of that tool was allowed. */
  drifted(service: string | undefined): LoggedEvent[] {
    const [inService, ...values] = matching({ service });
    const lastOfEachTool = `id IN (SELECT max(id) FROM audit WHERE ${inService} AND ${IS_DRIFT} GROUP BY tool)`;
    const isAllowedSince = `EXISTS (SELECT 1 FROM audit AS later
      WHERE later.id >= audit.id AND later.tool = audit.tool AND verdict = 'allowed' AND ${inService})`;
    return this.#select([`${lastOfEachTool} AND NOT ${isAllowedSince}`, ...values, ...values], "id DESC", -1);
  }

  /** The change that each process is holding back for each policy file, unless an operator has since accepted it. */
  heldChanges(): LoggedEvent[] {
    const latest = `id IN (SELECT max(id) FROM audit WHERE kind GLOB 'policy_*'
      GROUP BY detail ->> 'subject', detail ->> 'process')`;
    return this.#select([`${latest} AND kind = 'policy_held'`], "id", -1)
      .filter(({ digest, time }) => !this.isAccepted(digest!, time));
  }

  isAccepted(digest: string, since: string): boolean {
    const sql = `SELECT 1 FROM audit WHERE kind GLOB 'policy_*' AND kind = 'policy_accepted' AND time >= ?
      AND detail ->> 'digest' = ?`;
    return this.database.get(sql, since, digest) !== undefined;
  }

  /**
   * Whether the manifest's digest went from `from` to `to` purely through answers that were remembered after `since`.
   */
  isRememberedEdit(path: string, { from, to }: { from: string; to: string }, since: string): boolean {
    const edits = this.#select(
      ["kind = 'approval_remembered' AND time >= ? AND detail ->> 'subject' = ?", since, path],
      "id",
      -1,
    );
    const reached = new Set([from]);
    for (const { previous_digest, digest } of edits) if (reached.has(previous_digest!)) reached.add(digest!);
    return from !== to && reached.has(to);
  }

  /** The half-open range of the ids of the events up to `time`. */
  idsUntil(time: string): [from: number, to: number] {
    const sql = `SELECT coalesce(min(id), 0) AS first,
      coalesce((SELECT id FROM audit WHERE time > ? ORDER BY id LIMIT 1), (SELECT max(id) + 1 FROM audit), 0) AS next
      FROM audit`;
    const { first, next } = this.database.get<{ first: number; next: number }>(sql, time)!;
    return [first, next];
  }

  /** Arguments are business data, which pruning erases. The events stay as they are. */
  eraseArguments([where, ...values]: SqlCondition): void {
    this.database.run(`UPDATE audit SET arguments = NULL WHERE arguments IS NOT NULL AND ${where}`, ...values);
  }

  /** Keeps the events of a run that can still continue, since its next events are derived from them. */
  delete([where, ...values]: SqlCondition): void {
    const goesOn = "SELECT 1 FROM runs WHERE runs.run_id = audit.run_id AND phase != 'done'";
    this.database.run(`DELETE FROM audit WHERE ${where} AND NOT EXISTS (${goesOn})`, ...values);
  }

  get lastId(): number {
    return this.database.get<{ id: number | null }>("SELECT max(id) AS id FROM audit")!.id ?? 0;
  }

  #select([where, ...values]: SqlCondition, order: string, limit: number, withValues = false): LoggedEvent[] {
    // With a bare parameter as its limit, SQLite would compile the statement again each time that it runs.
    const sql = `SELECT id, time, kind, run_id, step, caller, tool, verdict, detail${withValues ? ", arguments" : ""}
      FROM audit WHERE ${where} ORDER BY ${order} LIMIT ? + 0`;
    return this.database.all<Row & { arguments?: string | null }>(sql, ...values, limit).map((row) => {
      const { detail, arguments: args, ...columns } = row;
      return {
        ...Object.fromEntries(Object.entries(columns).filter(([, value]) => value !== null)),
        ...parseJson(detail) as object,
        ...args && { arguments: parseExact(args) },
      } as LoggedEvent;
    });
  }
}

function matchingCalls(filter: EventFilter): SqlCondition {
  return allOf(["verdict IS NOT NULL"], matching(filter), [IS_LAST_OF_ITS_CALL]);
}

function matching(filter: Partial<EventFilter>): SqlCondition {
  const { service, initiator, since, until, tool, onlyRefused, verdict, code, containing, after, before } = filter;
  const glob = tool?.replace(/[[?]/g, "[$&]");
  const isNamed = "tool GLOB ? OR tool GLOB ? OR tool GLOB ? OR substr(tool, instr(tool, '/') + 1) GLOB ?";
  return allOf(
    // An event that belongs to no run, such as a policy change, is visible to every server.
    service !== undefined && ["service = ? OR (service IS NULL AND run_id IS NULL)", service],
    initiator !== undefined && ["caller = ?", initiator],
    since !== undefined && ["time >= ?", since],
    glob !== undefined && [isNamed, glob, `tool:${glob}`, `tool:mcp.${glob}`, glob],
    onlyRefused && ["verdict = 'refused'"],
    until !== undefined && ["time < ?", until],
    verdict !== undefined && ["verdict = ?", verdict],
    code !== undefined && ["detail ->> 'code' = ?", code],
    contains("run_id", containing?.run_id),
    contains("substr(tool, instr(tool, ':') + 1)", containing?.tool),
    contains("caller", containing?.initiator),
    after !== undefined && ["id > ?", after],
    before !== undefined && ["id < ?", before],
  );
}
