/** The queries by which a server finds the runs that no request will continue. */

import { allOf, inScope, type RunScope, type RunSummary, type SqlCondition } from "./run_rows.ts";
import type { Statements } from "./statements.ts";

/** A run that is running, or waits. */
export interface UnfinishedRun extends Pick<RunSummary, "run_id" | "entry_ref" | "air_digest"> {
  is_approved: 0 | 1;
  is_cancelled: 0 | 1;
}

/** The runs that another process owns, or did when it died, and this one's that are cancelled. */
export function needingAttention(database: Statements, scope: RunScope, ownerId: string): UnfinishedRun[] {
  const isOthers = "phase = 'running' AND (owner != ? OR is_cancelled) AND served_by IS NULL AND stuck IS NULL";
  return unfinished(database, allOf([isOthers, ownerId], inScope(scope)));
}

export function onOtherPrograms(database: Statements, scope: RunScope, airDigest: string): UnfinishedRun[] {
  return unfinished(
    database,
    allOf(["phase IN ('running', 'waiting') AND air_digest != ?", airDigest], inScope(scope)),
  );
}

export function allUnfinished(database: Statements, scope: RunScope): UnfinishedRun[] {
  return unfinished(database, inScope(scope));
}

/**
 * The ids of the waiting runs that are due, soonest first, except those that are stuck. A run that is served to a client
 * is left to that client's process, unless it is one call whose approval has expired.
 */
export function dueRuns(database: Statements, scope: RunScope | undefined, limit: number): string[] {
  const hasLapsed =
    "entry_ref GLOB 'tool:*' AND EXISTS (SELECT 1 FROM questions WHERE run = runs.id AND expires_at <= ?)";
  const isDue: SqlCondition = [
    `wake_at <= ? AND stuck IS NULL AND (served_by IS NULL OR (${hasLapsed}))`,
    Date.now(),
    new Date().toISOString(),
  ];
  const [where, ...values] = allOf(isDue, scope ? inScope(scope) : ["service IS NULL"]);
  const sql = `SELECT run_id FROM runs WHERE ${where} ORDER BY wake_at LIMIT ?`;
  return database.all<{ run_id: string }>(sql, ...values, limit).map(({ run_id }) => run_id);
}

/** Those of these runs that no longer simply wait: each is due, or else has ended or been pruned. */
export function noLongerWaiting(database: Statements, runIds: string[]): { run_id: string; is_due: 0 | 1 }[] {
  const sql = `SELECT value AS run_id, coalesce(wake_at <= ?1 AND stuck IS NULL, 0) AS is_due
    FROM json_each(?2) LEFT JOIN runs ON runs.run_id = value
    WHERE (wake_at <= ?1 AND stuck IS NULL) OR coalesce(phase, 'done') NOT IN ('waiting', 'running')`;
  return database.all(sql, Date.now(), JSON.stringify(runIds));
}

/** Clears `stuck`, since what stopped an earlier server may not stop this one. Call this inside a transaction. */
export function clearStuck(database: Statements, scope: RunScope): void {
  const [where, ...values] = inScope(scope);
  database.run(`UPDATE runs SET stuck = NULL WHERE phase != 'done' AND stuck IS NOT NULL AND ${where}`, ...values);
}

/** Oldest first. */
function unfinished(database: Statements, [where, ...values]: SqlCondition): UnfinishedRun[] {
  const sql = `SELECT run_id, entry_ref, air_digest, is_approved, is_cancelled FROM runs
    WHERE phase != 'done' AND ${where} ORDER BY id`;
  return database.all(sql, ...values);
}
