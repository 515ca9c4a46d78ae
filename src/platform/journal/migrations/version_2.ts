import { type Phase, phaseOf } from "../../../core/runtime/phase.ts";
import type { RunResult } from "../../../core/runtime/result.ts";
import type { TraceEvent } from "../../../core/runtime/trace.ts";
import type { Migration } from "./migration.ts";

export const VERSION_2: Migration = {
  functions: { first_phase: firstPhase },
  sql: `
  ALTER TABLE runs ADD COLUMN phase TEXT NOT NULL DEFAULT 'running';
  ALTER TABLE runs ADD COLUMN initiator TEXT;
  ALTER TABLE runs ADD COLUMN is_approved INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE runs ADD COLUMN is_cancelled INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE runs ADD COLUMN served_by TEXT;
  ALTER TABLE runs ADD COLUMN wake_at INTEGER;
  ALTER TABLE runs ADD COLUMN stuck TEXT;
  ALTER TABLE runs ADD COLUMN setup_sum INTEGER;
  ALTER TABLE runs ADD COLUMN spec_sum INTEGER;
  ALTER TABLE runs ADD COLUMN ending_sum INTEGER;
  ALTER TABLE records ADD COLUMN sum INTEGER;
  ALTER TABLE records ADD COLUMN arguments TEXT;
  ALTER TABLE events ADD COLUMN sum INTEGER;
  CREATE TABLE programs (
    digest TEXT PRIMARY KEY,
    stored_at INTEGER NOT NULL,
    sum INTEGER NOT NULL,
    air TEXT NOT NULL
  );
  CREATE TABLE questions (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    asked_at TEXT NOT NULL,
    expires_at TEXT,
    role TEXT,
    additional_role TEXT,
    question TEXT NOT NULL,
    UNIQUE (run, id)
  );
  CREATE TABLE actions (
    run INTEGER NOT NULL,
    kind TEXT NOT NULL,
    question_id TEXT,
    who TEXT,
    at TEXT NOT NULL
  );
  CREATE INDEX actions_by_run ON actions (run);
  CREATE TABLE marks (
    identity TEXT PRIMARY KEY,
    source TEXT,
    since INTEGER NOT NULL,
    cleared_by TEXT
  );
  CREATE TABLE tool_usage (
    tool_ref TEXT NOT NULL,
    call_id TEXT NOT NULL,
    at INTEGER NOT NULL,
    amounts TEXT NOT NULL,
    PRIMARY KEY (tool_ref, call_id)
  );
  CREATE INDEX tool_usage_by_time ON tool_usage (tool_ref, at);
  CREATE TABLE notice_cursors (
    destination TEXT PRIMARY KEY,
    seq INTEGER NOT NULL
  ) WITHOUT ROWID;

  -- One damaged run must not keep the others from opening.
  UPDATE runs SET
    initiator = iif(json_valid(spec), spec ->> 'initiator', NULL),
    phase = iif(ending IS NULL, 'running', iif(status = 'success', 'done',
      first_phase(ending, (SELECT batch FROM events WHERE run = id ORDER BY first_index DESC))));
  INSERT INTO questions (run, id, kind, asked_at, expires_at, role, additional_role, question)
    SELECT runs.id, open.value ->> 'id', open.value ->> 'kind', updated_at, open.value ->> 'expires_at',
      open.value ->> '$.policy.role', open.value ->> '$.policy.additional_role', open.value
    FROM runs, json_each('["pending_approvals", "pending_interactions", "unresolved_effects"]') AS list,
      json_each(iif(phase IN ('waiting', 'unresolved'), ending ->> list.value, '[]')) AS open
    ORDER BY runs.id, list.key, open.key;
  UPDATE runs SET wake_at = (SELECT round(unixepoch(min(expires_at), 'subsec') * 1000) FROM questions WHERE run = runs.id)
    WHERE phase = 'waiting';

  -- Partial indexes, so that a run which starts and ends in one commit touches none of them.
  DROP INDEX runs_by_status;
  CREATE INDEX runs_by_phase ON runs (phase) WHERE phase != 'done';
  CREATE INDEX runs_by_initiator ON runs (initiator) WHERE initiator IS NOT NULL;
  CREATE INDEX runs_by_wake_time ON runs (wake_at) WHERE wake_at IS NOT NULL AND stuck IS NULL;
`,
};

/** The phase of a run that version 1 stored, from its ending and its last events. */
function firstPhase(ending: unknown, lastEvents: unknown): Phase {
  try {
    const result: RunResult = JSON.parse(ending as string);
    const events: TraceEvent[] = JSON.parse(lastEvents as string | null ?? "[]");
    const canGoOn = result.status === "cancelled" ||
      /^AgentDecisionProvider(Timeout|Unavailable)$/.test(result.reason) ||
      events.some(({ payload }) => payload.effect_outcome === "unknown");
    return phaseOf(result, !canGoOn);
  } catch {
    return "resumable";
  }
}
