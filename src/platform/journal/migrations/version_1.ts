import type { Migration } from "./migration.ts";

export const VERSION_1: Migration = {
  sql: `
  CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id TEXT NOT NULL UNIQUE,
    entry_ref TEXT NOT NULL,
    air_digest TEXT NOT NULL,
    setup TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    owner TEXT,
    elapsed_ms REAL NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    spec TEXT,
    ending TEXT
  );
  CREATE INDEX runs_by_status ON runs (status, reason);
  -- It has a rowid to keep values out of the index, where each large one would slow every later search.
  CREATE TABLE records (
    run INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run, key)
  );
  CREATE TABLE events (
    run INTEGER NOT NULL,
    first_index INTEGER NOT NULL,
    batch TEXT NOT NULL,
    PRIMARY KEY (run, first_index)
  );
  CREATE TABLE checkpoints (
    run INTEGER NOT NULL,
    digest TEXT NOT NULL,
    consumed INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run, digest)
  ) WITHOUT ROWID;
  CREATE TABLE served_runs (
    run INTEGER PRIMARY KEY,
    service TEXT NOT NULL,
    key_digest TEXT UNIQUE,
    request_digest TEXT,
    trigger_ref TEXT,
    timeout_ms INTEGER,
    cancelling INTEGER NOT NULL DEFAULT 0
  );
  CREATE TABLE trigger_events (
    digest TEXT PRIMARY KEY,
    run_id TEXT NOT NULL,
    keep_until TEXT NOT NULL
  ) WITHOUT ROWID;
  CREATE TABLE trigger_days (
    service TEXT NOT NULL,
    trigger_ref TEXT NOT NULL,
    day TEXT NOT NULL,
    runs INTEGER NOT NULL,
    PRIMARY KEY (service, trigger_ref)
  ) WITHOUT ROWID;
  CREATE TABLE mcp_calls (
    run INTEGER PRIMARY KEY,
    digest TEXT NOT NULL
  );
  CREATE INDEX mcp_calls_by_digest ON mcp_calls (digest);
`,
};
