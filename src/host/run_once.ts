import { asToubaError } from "../errors/as_touba_error.ts";
import type { Diagnostic } from "../errors/diagnostic.ts";
import { ToubaError } from "../errors/touba_error.ts";
import { statIfPresent } from "../files/write_file.ts";
import type { JsonDocument } from "../json/jsonc.ts";
import { AnswersAhead } from "../runtime/answers_ahead.ts";
import { isPause } from "../runtime/halt.ts";
import { refusedResult, type RunResult } from "../runtime/result.ts";
import type { Trace } from "../runtime/trace.ts";
import type { GivenAnswer } from "./answer.ts";
import type { HostOptions } from "./open_host.ts";
import { chooseEntry, type RunRequest } from "./run_spec.ts";
import { Runtime, type Session } from "./runtime.ts";

/** How one attempt begins: afresh, from a run in the journal, or from a checkpoint file. */
export type Beginning =
  | (Omit<RunRequest, "entry"> & { entry?: string })
  | { resume: string; answer?: GivenAnswer }
  | { checkpoint: string };

export interface Attendance extends Omit<Session, "ahead"> {
  humanDecisions?: JsonDocument;
  userInputs?: JsonDocument;
  /** Where to write a checkpoint if the run pauses. */
  checkpointOut?: string;
}

export interface Finished {
  result: RunResult;
  warnings: Diagnostic[];
  /** The journal's file, if there is one. */
  state?: string;
}

/** Opens a program, makes one attempt at one run, and closes it. A refusal at any point is a result too. */
export async function runOnce(options: HostOptions, beginning: Beginning, attendance: Attendance): Promise<Finished> {
  const known: Partial<Trace["run"]> = "resume" in beginning ? { run_id: beginning.resume } : {};
  const privateFiles = [attendance.checkpointOut, "checkpoint" in beginning ? beginning.checkpoint : undefined];
  let runtime: Runtime | undefined;
  let result: RunResult;
  try {
    runtime = await Runtime.open({ ...options, privateFiles: privateFiles.filter((file) => file !== undefined) });
    Object.assign(known, { air_digest: runtime.host.airDigest, module_ref: runtime.host.program.air.module_ref });
    result = await attempt(runtime, beginning, attendance, known);
    if (attendance.checkpointOut !== undefined && isPause(result.reason)) {
      await (await import("../journal/checkpoint.ts")).writeCheckpoint(runtime.store, attendance.checkpointOut, result);
    }
  } catch (thrown) {
    result = refusedResult(asToubaError(thrown), known);
  }
  return { result, warnings: await runtime?.close() ?? [], state: runtime?.host.state };
}

async function attempt(
  runtime: Runtime,
  beginning: Beginning,
  attendance: Attendance,
  known: Partial<Trace["run"]>,
): Promise<RunResult> {
  const ahead = new AnswersAhead(runtime.host.program, attendance.humanDecisions, attendance.userInputs);
  const session = { ...attendance, ahead };
  if ("resume" in beginning) return await runtime.proceed(runtime.claim(beginning.resume, beginning.answer), session);
  if ("checkpoint" in beginning) return await fromCheckpoint(runtime, beginning.checkpoint, session);
  const entry = chooseEntry(runtime.host, beginning.entry);
  const runId = crypto.randomUUID();
  Object.assign(known, { run_id: runId, entry_ref: entry.ref });
  return await runtime.run({ ...beginning, entry, runId }, session);
}

async function fromCheckpoint(runtime: Runtime, file: string, session: Session): Promise<RunResult> {
  const { checkUnspent, journalMissing, readCheckpoint } = await import("../journal/checkpoint.ts");
  const checkpoint = await readCheckpoint(file);
  const { state } = runtime.host;
  if (state === undefined || !statIfPresent(state)) throw journalMissing(checkpoint);
  try {
    const { store } = runtime;
    // Checked first as well, so that the loser of a race hears that the checkpoint has served.
    checkUnspent(store, store.get(checkpoint.runId), checkpoint);
    const owned = runtime.claim(checkpoint.runId, undefined, (run) => checkUnspent(store, run, checkpoint));
    return await runtime.proceed(owned, session);
  } catch (thrown) {
    throw thrown instanceof ToubaError && thrown.code === "RunNotFound" ? journalMissing(checkpoint) : thrown;
  }
}
