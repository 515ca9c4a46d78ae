import type { Callable } from "../core/air/model.ts";
import { asToubaError } from "../core/errors/as_touba_error.ts";
import type { Diagnostic } from "../core/errors/diagnostic.ts";
import type { JsonDocument } from "../core/json/jsonc.ts";
import { isPause } from "../core/runtime/halt.ts";
import type { Phase } from "../core/runtime/phase.ts";
import { PresetAnswers } from "../core/runtime/preset_answers.ts";
import { refusedResult, type RunResult } from "../core/runtime/result.ts";
import type { Trace } from "../core/runtime/trace.ts";
import type { AttemptContext } from "./attempt_run.ts";
import type { Intervention } from "./intervention.ts";
import { locateSources } from "./locate_sources.ts";
import type { HostOptions, OpenHost } from "./open_host.ts";
import { RunRecords } from "./run_records.ts";
import { RunService } from "./run_service.ts";
import { chooseEntry, type Start } from "./run_spec.ts";

interface NewStart extends Start {
  checkpoint?: string;
  /** Chooses the entry by another rule than `touba run`'s. */
  choose?(host: OpenHost): Callable;
}

interface Continuation extends Intervention {
  resume: string;
  /** The run's current phase, which is reported unchanged if the attempt is refused. */
  phase: Phase;
}

/** How one attempt begins: afresh, from a run in the journal, or from a checkpoint file. */
export type Beginning = NewStart | Continuation;

export interface OnceOptions extends Omit<AttemptContext, "presets"> {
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
  /** Set if another process must execute the run. It says whether that process is alive. */
  isServedNow?: boolean;
}

/** Opens a program, makes one attempt at one run, and closes it. A refusal at any point is a result too. */
export async function runOnce(options: HostOptions, beginning: Beginning, once: OnceOptions): Promise<Finished> {
  const known: Partial<Trace["run"]> = "resume" in beginning ? { run_id: beginning.resume } : {};
  const checkpoint = "resume" in beginning ? undefined : beginning.checkpoint;
  const privateFiles = [once.checkpointOut, checkpoint].filter((file) => file !== undefined);
  let service: RunService | undefined;
  let result: RunResult;
  let isServedNow: boolean | undefined;
  try {
    const resume = checkpoint === undefined
      ? undefined
      : await (await import("./from_checkpoint.ts")).fromCheckpoint(checkpoint, options, beginning as Start);
    service = await RunService.open({ ...resume?.options ?? options, privateFiles });
    const { program, airDigest } = service.host;
    Object.assign(known, { air_digest: airDigest, module_ref: program.air.module_ref });
    const session = {
      ...once,
      presets: new PresetAnswers(program, once.humanDecisions, once.userInputs),
    };

    if (resume) result = await service.proceed(await resume.claim(service), session);
    else if ("resume" in beginning) {
      const { resume: runId, answer, retry } = beginning;
      if (retry) result = await service.retry(runId, retry, session);
      else result = await (answer ? service.answer(runId, answer, session) : service.resume(runId, session));
      isServedNow = new RunRecords(service.store).isServedNow(service.store.get(runId));
    } else {
      const request = {
        ...beginning,
        entry: beginning.choose?.(service.host) ?? chooseEntry(service.host, beginning.entry),
        runId: crypto.randomUUID(),
      };
      Object.assign(known, { run_id: request.runId, entry_ref: request.entry.ref });
      result = await service.start(request, session);
    }
    result.errors = locateSources(service.host, result);
    if (once.checkpointOut !== undefined && isPause(result.reason)) {
      result = await withCheckpoint(service, once.checkpointOut, result);
    }
  } catch (thrown) {
    result = refusedResult(asToubaError(thrown), known);
    if ("resume" in beginning) result.phase = beginning.phase;
  }
  return { result, warnings: await service?.close() ?? [], state: service?.host.state, isServedNow };
}

/** If the file cannot be written the command fails, and still says what the paused run waits for. */
async function withCheckpoint(service: RunService, file: string, paused: RunResult): Promise<RunResult> {
  try {
    await (await import("../platform/journal/checkpoint.ts")).writeCheckpoint(service.store, file, paused);
    return paused;
  } catch (thrown) {
    const { code, diagnostics } = asToubaError(thrown);
    return { ...paused, status: "failure", reason: code, errors: diagnostics };
  }
}
