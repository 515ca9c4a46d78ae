import type { Ref } from "../../core/air/model.ts";
import { digestOf } from "./digest_of.ts";
import type { Statements } from "./statements.ts";

/**
 * A request that is remembered so that its repeat can be recognised: an `Idempotency-Key`, a trigger's event, or an MCP
 * client's call. Each is stored as a digest, with the run that it started. Writes go inside a transaction.
 */
export interface RememberedRequest {
  digest: string;
  run_id: string;
  /** The digest of the request that came with an `Idempotency-Key`. A repeat must match it. */
  content_digest?: string | null;
  /** Until when it is remembered, even if its run is pruned. */
  keep_until?: string | null;
  /** For a client's call: from `targetDigest`. */
  target?: string | null;
  /** The client's session, and the owner id of the process that it is connected to. `null` once it is gone. */
  session?: string | null;
  holder?: string | null;
}

/** Identifies a client's call. It covers no file, so that no edit can make a repeat look new. */
export function callDigest(initiator: string | undefined, entry: Ref, inputs: unknown): string {
  return digestOf("call", initiator, entry, inputs);
}

/** Identifies one caller's calls to one server, or to one module of the program. */
export function targetDigest(initiator: string | undefined, entry: Ref): string {
  return digestOf(initiator, entry.slice(entry.indexOf(":"), entry.indexOf("/")));
}

export class Requests {
  constructor(private readonly database: Statements) {}

  find(digest: string): RememberedRequest[] {
    return this.database.all("SELECT * FROM requests WHERE digest = ?", digest);
  }

  remember({ digest, run_id, content_digest, keep_until, target, session, holder }: RememberedRequest): void {
    const values = [digest, run_id, content_digest, keep_until, target, session, holder].map((each) => each ?? null);
    this.database.run("INSERT OR REPLACE INTO requests VALUES (?, ?, ?, ?, ?, ?, ?)", ...values);
  }

  /** Gives a run's call to another session. */
  hold(runId: string, session: string, holder: string): void {
    this.database.run("UPDATE requests SET session = ?, holder = ? WHERE run_id = ?", session, holder, runId);
  }

  /** The session whose call started a run, or took it over last. */
  sessionOf(runId: string): string | null | undefined {
    return this.database.get<RememberedRequest>("SELECT session FROM requests WHERE run_id = ?", runId)?.session;
  }

  /** The session's client is gone, so another may take over its calls: all of them, or that of one run. */
  release(session: string, runId: string | null = null): void {
    const sql =
      "UPDATE requests SET holder = NULL WHERE target IS NOT NULL AND session = ?1 AND run_id = coalesce(?2, run_id)";
    this.database.run(sql, session, runId);
  }

  /** From now on, the same request starts a new run. */
  forget(runId: string): void {
    this.database.run("DELETE FROM requests WHERE run_id = ?", runId);
  }

  /** Forgets the calls to a target that were over by an instant. */
  forgetFinished(target: string, instant: string): void {
    const isOver = "SELECT 1 FROM runs WHERE runs.run_id = requests.run_id AND phase = 'done' AND updated_at <= ?";
    this.database.run(`DELETE FROM requests WHERE target = ? AND EXISTS (${isOver})`, target, instant);
  }

  /** An event's id outlives its run for a while, or pruning would let a replayed webhook run again. */
  forgetPruned(): void {
    const sql = "DELETE FROM requests WHERE coalesce(keep_until, '') < ? AND run_id NOT IN (SELECT run_id FROM runs)";
    this.database.run(sql, new Date().toISOString());
  }

  /** Counts one more run for a trigger, and gives its total for the day in UTC. */
  countTriggered(service: string, triggerRef: Ref): number {
    const sql = `INSERT INTO trigger_days VALUES (?, ?, date('now'), 1)
      ON CONFLICT DO UPDATE SET runs = iif(day = excluded.day, runs + 1, 1), day = excluded.day RETURNING runs`;
    return this.database.get<{ runs: number }>(sql, service, triggerRef)!.runs;
  }
}
