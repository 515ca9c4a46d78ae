import type { Phase } from "../../core/runtime/phase.ts";
import type { RunResult } from "../../core/runtime/result.ts";
import { allOf, contains, inScope, type RunScope, type SqlCondition } from "./run_rows.ts";

export interface RunFilter {
  phase?: Phase;
  status?: RunResult["status"];
  /** A whole ref, or a name. */
  entry?: string;
  initiator?: string;
  reason?: string;
  /** An exact match on a text, a number or a Boolean anywhere in the run's inputs. */
  input?: string;
  /** Substring matches, for a person's search. */
  containing?: { run_id?: string; entry?: string; initiator?: string; input?: string };
  /** Only runs that started at or after `since` and before `until`, both as `toISOString` writes them. */
  since?: string;
  until?: string;
  scope?: RunScope;
  /** From below this `id`. */
  before?: number;
  limit: number;
}

/** A filter as a condition on the table `runs`. `liveOwners` gives the owners of runs whose processes are alive. */
export function runsMatching(filter: RunFilter, liveOwners: () => string[]): SqlCondition {
  const { phase, status, reason, entry, initiator, input, containing, since, until, scope, before } = filter;
  return allOf(
    phase !== undefined && inPhase(phase, liveOwners),
    status !== undefined && ["status = ?", status],
    entry !== undefined && ["entry_ref = ? OR substr(entry_ref, ?) = ?", entry, -entry.length - 1, `/${entry}`],
    initiator !== undefined && ["initiator = ?", initiator],
    reason !== undefined && ["reason = ?", reason],
    input !== undefined && anyInput(["text = ?", input]),
    contains("run_id", containing?.run_id),
    contains("substr(entry_ref, instr(entry_ref, ':') + 1)", containing?.entry),
    contains("initiator", containing?.initiator),
    containing?.input !== undefined && anyInput(contains("text", containing.input)!),
    since !== undefined && ["created_at >= ?", since],
    until !== undefined && ["created_at < ?", until],
    before !== undefined && ["id < ?", before],
    scope && inScope(scope),
  );
}

/**
 * A run whose owner has died is still stored as `running`, so owners are checked. `phase != 'done'` lets SQLite use its
 * partial index.
 */
function inPhase(phase: Phase, liveOwners: () => string[]): SqlCondition {
  if (phase === "done") return ["phase = 'done'"];
  if (phase !== "running" && phase !== "resumable") return ["phase = ? AND phase != 'done'", phase];
  const isLive = "coalesce(owner, '') IN (SELECT value FROM json_each(?))";
  const stored = "phase IN ('running', 'resumable') AND phase != 'done'";
  return [`${stored} AND ${phase === "running" ? isLive : `NOT ${isLive}`}`, JSON.stringify(liveOwners())];
}

/** A run with an input, at any depth, whose `text` meets the condition. A damaged run has none. */
function anyInput([condition, ...values]: SqlCondition): SqlCondition {
  const inputs = `SELECT iif(type IN ('true', 'false'), type, CAST(atom AS TEXT)) AS text
    FROM json_tree(iif(json_valid(spec), spec, NULL), '$.inputs')`;
  return [`EXISTS (SELECT 1 FROM (${inputs}) WHERE ${condition})`, ...values];
}
