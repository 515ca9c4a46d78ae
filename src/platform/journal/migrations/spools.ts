/**
 * Version 2 kept quick reads in a file beside the journal until they were committed. A process that was killed left
 * that file behind.
 */

import { parseJson } from "../../../core/json/parse_json.ts";
import type { RunResult } from "../../../core/runtime/result.ts";
import { removeSideFile, sideFileIds, sideFilePath } from "../side_files.ts";
import type { Statements } from "../statements.ts";

interface SpooledRun {
  run: Record<"run_id" | "entry_ref" | "air_digest" | "created_at", string> & {
    setup: unknown;
    spec: unknown;
    initiator: string | null;
    service?: string;
  };
  result: RunResult;
}

/** Stores each spooled run as version 2 would have. A truncated line belongs to a call that was never answered. */
export function commitSpools(database: Statements): void {
  const lines = spoolPaths(database.path).flatMap((path) => Deno.readTextFileSync(path).split("\n"));
  for (const { run, result } of lines.flatMap((line) => parseJson(line) as SpooledRun | undefined ?? [])) {
    // A process may have died between a commit and emptying its spool.
    if (database.get("SELECT 1 FROM runs WHERE run_id = ?", run.run_id)) continue;
    const { events } = result.trace;
    const id = database.insert(
      `INSERT INTO runs (run_id, entry_ref, air_digest, initiator, status, reason, phase, setup, spec, ending, created_at,
         updated_at) VALUES (?, ?, ?, ?, ?, ?, 'done', ?, ?, ?, ?, ?)`,
      ...[run.run_id, run.entry_ref, run.air_digest, run.initiator, result.status, result.reason],
      ...[run.setup, run.spec, { ...result, trace: { ...result.trace, events: [] } }].map((part) =>
        JSON.stringify(part)
      ),
      ...[run.created_at, events.at(-1)?.observed_at ?? run.created_at],
    );
    database.run("INSERT INTO events (run, first_index, batch) VALUES (?, 0, ?)", id, JSON.stringify(events));
    if (run.service) database.run("INSERT INTO served_runs (run, service) VALUES (?, ?)", id, run.service);
  }
}

/** Call this once the migration is committed. */
export function removeSpools(journalPath: string): void {
  spoolPaths(journalPath).forEach(removeSideFile);
}

function spoolPaths(journalPath: string): string[] {
  return sideFileIds(journalPath, "spool").map((id) => sideFilePath(journalPath, "spool", id));
}
