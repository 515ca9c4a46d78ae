import { findProgram } from "../platform/journal/programs.ts";
import type { StoredRun } from "../platform/journal/run_rows.ts";
import type { HostOptions } from "./open_host.ts";
import type { RunRecords } from "./run_records.ts";
import { restoreSetup } from "./setup.ts";

/** The options that open the files that a run started with, in their current state. */
export function optionsOf({ store: { database } }: Pick<RunRecords, "store">, run: StoredRun): HostOptions {
  const state = database.path;
  return { ...restoreSetup(run.setup, state), state, keptProgram: findProgram(database, run.air_digest)?.air };
}

/** How far back a journal is searched for the manifests that it was written under. */
const RECENT_RUNS = 10_000;
const MAX_SETUPS = 8;

/** The id of one recent run for each distinct set of files, latest first. */
export function oneRunOfEachSetup({ store }: RunRecords): string[] {
  return store.oneOfEachSetup(RECENT_RUNS, MAX_SETUPS);
}
