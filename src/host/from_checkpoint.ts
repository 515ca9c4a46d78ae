import { join } from "node:path";
import { ToubaError } from "../core/errors/touba_error.ts";
import { isSame } from "../core/json/is_same.ts";
import { statIfPresent } from "../platform/files/write_file.ts";
import { type Checkpoint, checkUnspent, journalMissing, readCheckpoint } from "../platform/journal/checkpoint.ts";
import type { StoredRun } from "../platform/journal/run_rows.ts";
import { RunStore } from "../platform/journal/run_store.ts";
import type { OwnedRun } from "./attempt_run.ts";
import type { HostOptions } from "./open_host.ts";
import type { RunService } from "./run_service.ts";
import { chooseEntry, readInputs, type Start } from "./run_spec.ts";
import { DEFAULT_STATE } from "./setup.ts";
import { optionsOf } from "./stored_setup.ts";

export interface CheckpointResume {
  options: HostOptions;
  /** Marks the checkpoint as used, and claims its run. */
  claim(service: RunService): Promise<OwnedRun>;
}

/** Prepares to resume from a checkpoint. The command may give new paths, since a second CI job has its own folder. */
export async function fromCheckpoint(file: string, given: HostOptions, start: Start): Promise<CheckpointResume> {
  const checkpoint = await readCheckpoint(file);
  const state = given.state ?? join(given.project ?? ".", DEFAULT_STATE);
  const started = await optionsOfRun(checkpoint, state);
  return {
    options: { ...inherit(given, started), state, keptProgram: started.keptProgram },
    async claim(service): Promise<OwnedRun> {
      const check = (run: StoredRun): void => {
        checkUnspent(service.store, run, checkpoint);
        checkSameStart(service, run, start);
      };
      // Only the command line writes a checkpoint, and no process serves its runs.
      return (await service.claim(checkpoint.runId, { check }))!;
    },
  };
}

async function optionsOfRun(checkpoint: Checkpoint, state: string): Promise<HostOptions> {
  if (state === "none" || !statIfPresent(state)) throw journalMissing(checkpoint);
  const store = new RunStore(state);
  try {
    const run = store.get(checkpoint.runId);
    // Checked here too, so that the loser of a race is told that the checkpoint was already used.
    checkUnspent(store, run, checkpoint);
    return optionsOf({ store }, run);
  } catch (thrown) {
    throw thrown instanceof ToubaError && thrown.code === "RunNotFound" ? journalMissing(checkpoint) : thrown;
  } finally {
    await store.close();
  }
}

/** Options that the command leaves out are taken from the run's start, so that forgetting a flag cannot drop a lock. */
function inherit(given: HostOptions, started: HostOptions): HostOptions {
  const requireSupplyChainLock = given.requireSupplyChainLock || started.requireSupplyChainLock;
  const source = (["program", "project", "runPlan"] as const).find((key) => given[key] !== undefined);
  if (source !== undefined && started[source] === undefined) return { ...given, requireSupplyChainLock };
  const named = Object.entries(given).filter(([, value]) => value !== undefined);
  return { ...started, ...Object.fromEntries(named), requireSupplyChainLock };
}

/** A resume may repeat the first command's flags. Different values would be silently ignored, so they are refused. */
function checkSameStart(service: RunService, run: StoredRun, start: Start): void {
  const { spec } = run;
  const host = service.programFor(run);
  const entry = host.program.callable(run.entry_ref);
  const pairs: [given: unknown, started: unknown][] = [
    [start.entry && chooseEntry(host, start.entry).ref, spec?.entry_ref],
    [start.inputs && readInputs(host, { entry, inputs: start.inputs }), spec?.inputs],
    [start.initiator, spec?.initiator],
    [start.maxAgentSteps, spec?.max_agent_steps],
    [start.maxLoopIterations, spec?.max_loop_iterations],
    [start.agentDecisions?.value, spec?.agent_decisions],
    ...Object.entries(start.limits ?? {}).map(([limit, value]): [unknown, unknown] => [
      value,
      (spec?.limits as Record<string, number> | undefined)?.[limit],
    ]),
  ];
  if (spec === null || pairs.every(([given, started]) => given === undefined || isSame(given, started))) return;
  throw new ToubaError(
    "InvalidRunOptions",
    "a run keeps the entry, inputs, initiator and budgets that it started with",
    {
      help: "leave those flags out; a signer's name goes in the decision, as subject_ref",
    },
  );
}
