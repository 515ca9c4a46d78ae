import { parseExact } from "../../../core/json/long_integer.ts";
import { parseJson } from "../../../core/json/parse_json.ts";
import type { RunSpec } from "../../../core/runtime/run.ts";
import type { TraceEvent } from "../../../core/runtime/trace.ts";
import { type AuditedRun, AuditLog } from "../audit_log.ts";
import { checksum } from "../checksum.ts";
import { callDigest, targetDigest } from "../requests.ts";
import type { Statements } from "../statements.ts";
import type { Migration } from "./migration.ts";
import { commitSpools } from "./spools.ts";

export const VERSION_3: Migration = {
  before: commitSpools,
  functions: { checksum, with_role_lists: withRoleLists },
  sql: `
  -- What a server knew of a run is now on the run.
  ALTER TABLE runs ADD COLUMN service TEXT;
  ALTER TABLE runs ADD COLUMN trigger_ref TEXT;
  ALTER TABLE runs ADD COLUMN timeout_ms INTEGER;
  UPDATE runs SET service = served.service, trigger_ref = served.trigger_ref, timeout_ms = served.timeout_ms,
    is_cancelled = is_cancelled OR served.cancelling
    FROM served_runs AS served WHERE served.run = runs.id;

  CREATE TABLE requests (
    digest TEXT NOT NULL,
    run_id TEXT NOT NULL,
    content_digest TEXT,
    keep_until TEXT,
    target TEXT,
    session TEXT,
    holder TEXT,
    PRIMARY KEY (digest, run_id)
  ) WITHOUT ROWID;
  CREATE INDEX requests_by_run ON requests (run_id);
  CREATE INDEX requests_by_target ON requests (target) WHERE target IS NOT NULL;
  INSERT INTO requests (digest, run_id, content_digest)
    SELECT key_digest, run_id, request_digest FROM served_runs JOIN runs ON runs.id = run WHERE key_digest IS NOT NULL;
  INSERT INTO requests (digest, run_id, keep_until) SELECT digest, run_id, keep_until FROM trigger_events;
  DROP TABLE served_runs;
  DROP TABLE trigger_events;

  CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT NOT NULL,
    kind TEXT NOT NULL,
    service TEXT,
    run INTEGER,
    step TEXT,
    run_id TEXT,
    caller TEXT,
    tool TEXT,
    verdict TEXT,
    detail TEXT NOT NULL,
    arguments TEXT
  );
  CREATE INDEX audit_by_step ON audit (run, step) WHERE step IS NOT NULL;
  CREATE INDEX audit_of_policies ON audit (id) WHERE kind GLOB 'policy_*';
  CREATE INDEX audit_of_edits ON audit (id) WHERE kind = 'approval_remembered';
  CREATE INDEX audit_of_drift ON audit (id)
    WHERE (detail LIKE '%"code":"McpToolChanged"%' OR detail LIKE '%"code":"McpToolMissing"%');
  CREATE TRIGGER audit_is_append_only
    BEFORE UPDATE OF id, time, kind, service, run, step, run_id, caller, tool, verdict, detail ON audit
    BEGIN SELECT raise(ABORT, 'an event of the audit is never changed'); END;

  CREATE TABLE remembered (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    subject TEXT NOT NULL,
    service TEXT,
    initiator TEXT,
    conversation TEXT,
    holder TEXT,
    manifest TEXT,
    who TEXT,
    at TEXT NOT NULL,
    answer TEXT NOT NULL
  );
  CREATE INDEX remembered_by_conversation ON remembered (conversation, subject);

  -- When an older mark was last used is not known, so it counts as used now.
  ALTER TABLE marks ADD COLUMN used_at INTEGER;
  UPDATE marks SET used_at = unixepoch() * 1000;

  -- Version 1 kept no checksums.
  UPDATE runs SET setup_sum = checksum(setup), spec_sum = checksum(spec) WHERE setup_sum IS NULL;
  UPDATE runs SET ending_sum = checksum(ending) WHERE ending_sum IS NULL AND ending IS NOT NULL;
  UPDATE records SET sum = checksum(value) WHERE sum IS NULL;
  UPDATE events SET sum = checksum(batch) WHERE sum IS NULL;

  -- A policy that needs several roles now lists them under "role". A row that is damaged stays so.
  UPDATE records SET value = with_role_lists(value), sum = checksum(with_role_lists(value))
    WHERE value LIKE '{"approval":%"additional_role"%' AND sum = checksum(value);
  UPDATE runs SET ending = with_role_lists(ending), ending_sum = checksum(with_role_lists(ending))
    WHERE phase != 'done' AND ending LIKE '%"additional_role"%' AND ending_sum = checksum(ending);
  UPDATE questions SET question = with_role_lists(question) WHERE additional_role IS NOT NULL AND json_valid(question);
  ALTER TABLE questions DROP COLUMN additional_role;
  ALTER TABLE questions RENAME COLUMN role TO roles;
  UPDATE questions SET roles = iif(json_valid(question), question -> '$.policy.role', json_quote(roles));
`,
  after(database): void {
    rememberOwedCalls(database);
    auditStoredRuns(database);
  },
};

/** Rewrites the policies in a stored verdict, run result or question, so that `role` lists all the required roles. */
function withRoleLists(json: string): string {
  type Policy = Record<string, unknown> | undefined;
  const stored = parseExact(json) as { approval: Policy; policy: Policy; pending_approvals?: { policy: Policy }[] };
  for (
    const policy of [
      stored.approval,
      stored.policy,
      ...stored.pending_approvals?.map((each) => each.policy) ?? [],
    ]
  ) {
    if (policy?.additional_role === undefined) continue;
    policy.role = [policy.role, policy.additional_role, policy.third_role].filter((role) => role !== undefined);
    delete policy.additional_role;
    delete policy.third_role;
  }
  return JSON.stringify(stored);
}

/**
 * Recomputes the digests of clients' calls. Version 2's also covered the program, so an edit made a repeat look new.
 */
function rememberOwedCalls(database: Statements): void {
  const sql = "SELECT run_id, spec FROM mcp_calls JOIN runs ON runs.id = run WHERE json_valid(spec) AND spec != 'null'";
  for (const { run_id, spec } of database.all<{ run_id: string; spec: string }>(sql)) {
    const { initiator, entry_ref, inputs } = JSON.parse(spec) as RunSpec;
    const known = [callDigest(initiator, entry_ref, inputs), run_id, targetDigest(initiator, entry_ref)];
    database.run("INSERT INTO requests (digest, run_id, target) VALUES (?, ?, ?)", ...known);
  }
  database.run("DROP TABLE mcp_calls");
}

/** Version 2 worked the audit out from the runs' traces each time that it was read. */
function auditStoredRuns(database: Statements): void {
  type Run = AuditedRun & Record<"entry_ref" | "status" | "reason" | "created_at" | "spec", string> & { id: number };
  const log = new AuditLog(database);
  const page = `SELECT id, run_id, initiator, service, entry_ref, status, reason, created_at, spec FROM runs
    WHERE id > ? ORDER BY id LIMIT 1000`;
  for (let runs = database.all<Run>(page, 0); runs.length > 0; runs = database.all(page, runs.at(-1)!.id)) {
    for (const run of runs) {
      const trace = database.all<{ batch: string }>(
        "SELECT batch FROM events WHERE run = ? AND sum = checksum(batch) ORDER BY first_index",
        run.id,
      ).flatMap(({ batch }) => parseJson(batch) as TraceEvent[] | undefined ?? []);
      log.addTrace(run, trace);
      // A call to a tool that was not offered, or with wrong arguments, was kept as a run that never began.
      const neverBegan = !trace.some(({ kind }) => kind === "call_started");
      if (neverBegan && run.entry_ref.startsWith("tool:") && run.status === "failure") {
        log.add(
          { kind: "call_refused", time: run.created_at, tool: run.entry_ref, verdict: "refused", code: run.reason },
          run,
          (parseJson(run.spec) as RunSpec | null)?.inputs,
        );
      }
    }
  }
}
