import type { Ref } from "../../../core/air/model.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { END_OF_TIME } from "../../../core/runtime/time.ts";
import type { TraceEvent } from "../../../core/runtime/trace.ts";
import { digestOf } from "../../../host/digest_of.ts";
import type { Database } from "../../../platform/journal/database.ts";
import { inScope, type RunSummary, type Scope } from "../../../platform/journal/run_rows.ts";

/** `status` and `phase` are as they are stored: a run whose owner died still reads `running`. */
export interface ServedRun
  extends Pick<RunSummary, "id" | "run_id" | "entry_ref" | "status" | "reason" | "phase" | "initiator"> {
  trigger_ref: Ref | null;
  timeout_ms: number | null;
}

/** A run that is running, or waits. */
export interface UnfinishedRun extends Pick<RunSummary, "run_id" | "entry_ref" | "air_digest"> {
  is_approved: 0 | 1;
  is_cancelled: 0 | 1;
}

/** Far longer than a signature is valid, so that a sender's own retries are recognised too. */
const EVENT_MEMORY_MS = 24 * 60 * 60 * 1000;

const RUNS = "runs CROSS JOIN served_runs AS served ON served.run = runs.id";
/** Version 1 of the journal marked a cancellation in `served_runs`. */
const UNFINISHED =
  `SELECT run_id, entry_ref, air_digest, is_approved, is_cancelled OR cancelling AS is_cancelled FROM ${RUNS}
  WHERE phase != 'done'`;

/**
 * The server's own queries, of which those that write are for a transaction. What the command line started in the same
 * journal is out of their sight.
 */
export class ServedRuns {
  readonly #inScope: string;
  readonly #scopeValues: (string | number)[];

  constructor(private readonly database: Database, readonly scope: Scope) {
    [this.#inScope, ...this.#scopeValues] = inScope(scope);
  }

  /** Every request asks this, some more than once, so it is one look at an index. */
  get(runId: string): ServedRun {
    const sql =
      `SELECT runs.id, run_id, entry_ref, status, reason, phase, initiator, trigger_ref, timeout_ms FROM ${RUNS}
      WHERE run_id = ? AND service = ?`;
    const run = this.database.get<ServedRun>(sql, runId, this.scope.service);
    if (run && !this.scope.excluded?.includes(run.entry_ref)) return run;
    throw new ToubaError("RunNotFound", "this server has no run of that id", { help: "GET /runs lists its runs" });
  }

  withKey(keyDigest: string): { run_id: string; request_digest: string } | undefined {
    const sql = "SELECT run_id, request_digest FROM served_runs JOIN runs ON runs.id = run WHERE key_digest = ?";
    return this.database.get(sql, keyDigest);
  }

  /** The runs that another process owns, or did when it died, and this one's that are cancelled. Oldest first. */
  needingAttention(ownerId: string): UnfinishedRun[] {
    const sql = `${UNFINISHED} AND phase = 'running' AND (owner != ? OR is_cancelled) AND served_by IS NULL
      AND stuck IS NULL AND ${this.#inScope} ORDER BY runs.id`;
    return this.database.all(sql, ownerId, ...this.#scopeValues);
  }

  unfinishedOnOtherPrograms(airDigest: string): UnfinishedRun[] {
    const sql = `${UNFINISHED} AND phase IN ('running', 'waiting') AND air_digest != ? AND ${this.#inScope}`;
    return this.database.all(sql, airDigest, ...this.#scopeValues);
  }

  /** What stopped an earlier server may not stop this one. */
  clearStuck(): void {
    const sql = `UPDATE runs SET stuck = NULL WHERE phase != 'done' AND stuck IS NOT NULL AND ${this.#inScope}`;
    this.database.run(sql, ...this.#scopeValues);
  }

  /** Some saved events from the index `from` on, and none only if there are none. */
  events(run: number, from: number): TraceEvent[] {
    const sql = `SELECT batch, sum FROM events WHERE run = ?1 AND first_index >= coalesce(
      (SELECT max(first_index) FROM events WHERE run = ?1 AND first_index <= ?2), 0) ORDER BY first_index LIMIT 2`;
    return this.database.all<{ batch: string; sum: number | null }>(sql, run, from)
      .flatMap(({ batch, sum }) => this.database.parse<TraceEvent[]>("a run's trace", batch, sum))
      .filter((event) => event.sequence_index >= from);
  }

  /** The run that an event has already started, if it has. */
  runOfEvent(triggerRef: Ref, eventId: string): string | undefined {
    const digest = digestOf(this.scope.service, triggerRef, eventId);
    return this.database.get<{ run_id: string }>("SELECT run_id FROM trigger_events WHERE digest = ?", digest)?.run_id;
  }

  /** Called at each delivery, since each carries a signature that could be replayed. `keepMs` may be `Infinity`. */
  rememberEvent(triggerRef: Ref, eventId: string, runId: string, keepMs: number = EVENT_MEMORY_MS): void {
    const digest = digestOf(this.scope.service, triggerRef, eventId);
    const keepUntil = new Date(Math.min(Date.now() + keepMs, END_OF_TIME)).toISOString();
    this.database.run("INSERT OR REPLACE INTO trigger_events VALUES (?, ?, ?)", digest, runId, keepUntil);
  }

  /** Counts one more run for a trigger, and gives its total for the day in UTC. */
  countRun(triggerRef: Ref): number {
    const sql = `INSERT INTO trigger_days VALUES (?, ?, date('now'), 1)
      ON CONFLICT DO UPDATE SET runs = iif(day = excluded.day, runs + 1, 1), day = excluded.day RETURNING runs`;
    return this.database.get<{ runs: number }>(sql, this.scope.service, triggerRef)!.runs;
  }
}
