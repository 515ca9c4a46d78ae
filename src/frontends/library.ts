import * as v from "valibot";
import type { DecisionProvider } from "../../sdk/wire.ts";
import type { Air, RunLimits } from "../core/air/model.ts";
import { runLimits } from "../core/authority/manifest/manifest.ts";
import { asToubaError } from "../core/errors/as_touba_error.ts";
import { documentOf, type JsonDocument } from "../core/json/jsonc.ts";
import { checkShape, object, wholeNumber } from "../core/json/shape.ts";
import { ANSWER_FIELDS, toResolution } from "../core/runtime/answer_shapes.ts";
import { PresetAnswers } from "../core/runtime/preset_answers.ts";
import type { HumanDecision, Resolution } from "../core/runtime/questions.ts";
import { refusedResult, type RunReport, type RunResult } from "../core/runtime/result.ts";
import type { AttemptContext } from "../host/attempt_run.ts";
import { locateSources } from "../host/locate_sources.ts";
import { type OnceOptions, runOnce } from "../host/run_once.ts";
import type { RunFilter, RunSummary } from "../host/run_records.ts";
import { RunService } from "../host/run_service.ts";
import { chooseEntry, type Start } from "../host/run_spec.ts";
import { compileFile } from "../platform/project/compile_file.ts";

/** The program and the files that its runs share. Paths are relative to the current folder. */
export interface OpenOptions {
  /** An AIR or `.tb` file, or what `compile` gave. Leave it out for a `project` or a `runPlan`. */
  program?: string | Air;
  project?: string;
  profile?: string;
  runPlan?: string;
  manifest?: string;
  secrets?: string;
  supplyChainLock?: string;
  requireSupplyChainLock?: boolean;
  /** The journal's file, or `"none"`. */
  state?: string;
  /** Prints what handlers print on stderr, with secrets masked. */
  handlerLogs?: boolean;
  /** Decides for agents: a function, or the module that exports one. */
  provider?: string | DecisionProvider;
}

/** The options of each call that starts or continues a run. */
export interface AttemptOptions {
  /** Decisions and answers given ahead, by ref. */
  humanDecisions?: Record<string, unknown>;
  userInputs?: Record<string, unknown>;
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Receives each `show` message as it comes. */
  onShow?(text: string): void;
}

export interface StartOptions extends AttemptOptions {
  entry?: string;
  inputs?: Record<string, unknown>;
  /** Who starts the run, for approval policies. */
  initiator?: string;
  agentDecisions?: Record<string, unknown>;
  limits?: RunLimits;
  maxLoopIterations?: number;
  maxAgentSteps?: number;
}

/** What `touba run` takes as flags. */
export interface RunOptions extends OpenOptions, StartOptions {}

/**
 * An open program, whose handlers stay warm from run to run. A call that is refused throws a `ToubaError` and changes
 * nothing; a run that fails is a result. A question's `id` may be left out when no other of its kind is open.
 */
export interface Runs extends AsyncDisposable {
  start(options?: StartOptions): Promise<RunResult>;
  resume(runId: string, options?: AttemptOptions): Promise<RunResult>;
  /** Decides an approval, or answers an `ask`. */
  answer(
    runId: string,
    answer: { id?: string } & (HumanDecision | { text: string }),
    options?: AttemptOptions,
  ): Promise<RunResult>;
  /** Records what happened to a side effect whose outcome was unknown. */
  resolve(runId: string, resolution: { id?: string } & Resolution, options?: AttemptOptions): Promise<RunResult>;
  /** Repeats the call that a run failed in, and continues from there. */
  retry(runId: string, options?: AttemptOptions & { by?: string }): Promise<RunResult>;
  cancel(runId: string, options?: { by?: string }): Promise<RunReport>;
  get(runId: string): RunReport;
  /** Lists runs, newest first and 100 by default. For the next page, pass the last `id` as `before`. */
  list(filter?: Partial<Omit<RunFilter, "scope">>): RunSummary[];
  /** Interrupts the runs under way, which can be resumed later, then ends the handlers and closes the journal. */
  close(): Promise<void>;
}

/** Limits are validated, so that a misspelt or malformed one is not silently treated as no limit. */
const count = v.optional(wholeNumber(0));
const BOUNDS = object({ limits: runLimits, maxLoopIterations: count, maxAgentSteps: count, timeoutMs: count });

const id = v.optional(v.string());
const { decision, comment, subject_ref, roles, text, outcome, result } = ANSWER_FIELDS;
const DECISION = object({ id, decision, comment, subject_ref, roles });
const ANSWER = object({ id, text });
const RESOLUTION = object({ id, outcome, result });

/**
 * Compiles a `.tb` file, with all that it imports. Throws a `ToubaError` whose `diagnostics` list every fault.
 *
 * ```ts
 * import { compile } from "../../mod.ts";
 *
 * const air = compile("examples/search/search.tb");
 * ```
 */
export function compile(path: string): Air {
  return compileFile(path).air;
}

/**
 * Runs a program as `touba run` does, and gives what `--output json` prints. A refusal is a result, not an exception.
 *
 * ```ts
 * import { run } from "../../mod.ts";
 *
 * const { status, reason } = await run({ program: "examples/search/search.tb", inputs: {}, state: "none" });
 * ```
 */
export async function run(options: RunOptions): Promise<RunResult> {
  try {
    return (await runOnce(options, startOf(options), attemptOf(options))).result;
  } catch (thrown) {
    return refusedResult(asToubaError(thrown));
  }
}

/**
 * Opens a program for any number of runs, at once or in turn.
 *
 * ```ts
 * import { open } from "../../mod.ts";
 *
 * await using runs = await open({ program: "examples/search/search.tb", state: "none" });
 * ```
 */
export async function open(options: OpenOptions): Promise<Runs> {
  const service = await RunService.open(options);
  const { host } = service;
  const via = "library";

  async function attempt(
    options: AttemptOptions,
    go: (session: AttemptContext) => Promise<RunResult>,
  ): Promise<RunResult> {
    const { humanDecisions, userInputs, ...session } = attemptOf(options);
    const result = await go({ ...session, presets: new PresetAnswers(host.program, humanDecisions, userInputs) });
    return { ...result, errors: locateSources(host, result) };
  }
  async function close(): Promise<void> {
    await service.close();
  }

  return {
    start: (options = {}) =>
      attempt(options, (session) => {
        return service.start({ ...startOf(options), entry: chooseEntry(host, options.entry) }, session);
      }),
    resume: (runId, options = {}) => attempt(options, (session) => service.resume(runId, session)),
    answer: (runId, answer, options = {}) =>
      attempt(options, (session) => {
        if ("text" in answer) return service.answer(runId, { ...check("the answer", answer, ANSWER), via }, session);
        const { id, ...decision } = check("the decision", answer, DECISION);
        return service.answer(runId, { id, decision, via }, session);
      }),
    resolve: (runId, given, options = {}) =>
      attempt(options, (session) => {
        const resolution = toResolution(check("the resolution", given, RESOLUTION), "InvalidRunOptions");
        return service.resolve(runId, { id: given.id, resolution, via }, session);
      }),
    retry: (runId, options = {}) =>
      attempt(options, (session) => service.retry(runId, { by: options.by, via }, session)),
    async cancel(runId, { by } = {}): Promise<RunReport> {
      await service.cancel(runId, { by, via });
      return service.get(runId);
    },
    get: (runId) => service.get(runId),
    list: (filter) => service.list({ ...filter, limit: filter?.limit ?? 100 }),
    close,
    [Symbol.asyncDispose]: close,
  };
}

function startOf(options: StartOptions): Start {
  const { entry, initiator, limits, maxLoopIterations, maxAgentSteps } = options;
  check("options", { limits, maxLoopIterations, maxAgentSteps }, BOUNDS);
  const inputs = asDocument("inputs", options.inputs);
  const agentDecisions = asDocument("agentDecisions", options.agentDecisions);
  return { entry, initiator, limits, maxLoopIterations, maxAgentSteps, inputs, agentDecisions };
}

function attemptOf({ timeoutMs, signal, onShow, humanDecisions, userInputs }: AttemptOptions): OnceOptions {
  check("options", { timeoutMs }, BOUNDS);
  return {
    timeoutMs,
    signal,
    prompter: { show: onShow },
    humanDecisions: asDocument("humanDecisions", humanDecisions),
    userInputs: asDocument("userInputs", userInputs),
  };
}

function asDocument(name: string, value: object | undefined): JsonDocument | undefined {
  return value && documentOf(name, value);
}

function check<Schema extends v.GenericSchema>(name: string, value: unknown, schema: Schema): v.InferOutput<Schema> {
  return checkShape(documentOf(name, value), schema, "InvalidRunOptions").value;
}
