import type { Value } from "../air/model.ts";
import { refuseLeak } from "../authority/leaks/leaks.ts";
import { errorLabel, join, type Label, sourcesOf } from "../authority/trust/labels.ts";
import { asToubaError } from "../errors/as_touba_error.ts";
import { isMachineFault } from "../errors/machine_fault.ts";
import { ToubaError } from "../errors/touba_error.ts";
import { Budget } from "./budget.ts";
import { Clock, type Interruptions } from "./clock.ts";
import { entryLabel } from "./entry_label.ts";
import { Frame } from "./frame.ts";
import { Halt, isPause } from "./halt.ts";
import { invoke } from "./invoke.ts";
import { phaseOf } from "./phase.ts";
import type { McpClient } from "./ports/client.ts";
import type { Host } from "./ports/host.ts";
import type { Journal } from "./ports/journal.ts";
import type { Prompter } from "./ports/prompter.ts";
import { PresetAnswers } from "./preset_answers.ts";
import type { Question } from "./questions.ts";
import { blankResult, type RunResult, traceFailure } from "./result.ts";
import { leakGuard, type Run, type RunSpec } from "./run.ts";
import { REAL_TIME, type Time } from "./time.ts";
import { TraceLog } from "./trace.ts";

/** What belongs to one attempt at a run, and not to the run itself. */
export interface Attempt extends Interruptions {
  journal: Journal;
  /** Set when nothing could resume the run, so that a pause is a failure. */
  cannotPause?: boolean;
  time?: Time;
  trace?: TraceLog;
  client?: McpClient;
  prompter?: Prompter;
  presets?: PresetAnswers;
  /** Receives the run's clock, to read the time spent. */
  onClock?(clock: Clock): void;
  /** Receives the error that ends the run. */
  onFailure?(error: ToubaError): void;
  onHandlerBug?: Run["onHandlerBug"];
}

interface Ending extends Pick<RunResult, "status" | "reason" | "result" | "errors" | "retryable_calls" | "reported"> {
  /** Set when a resume would get no further. */
  isFinal: boolean;
}

/** Runs an entry as far as it can go, replaying what the journal holds. Failures and pauses are returned as results. */
export async function execute(host: Host, spec: RunSpec, attempt: Attempt): Promise<RunResult> {
  const { program, bound } = host;
  const budget = new Budget(program.air.limits, bound?.manifest.value.run_limits, spec.limits);
  budget.carryOver(attempt.journal.earlierKeys);
  using clock = new Clock(budget, attempt);
  attempt.onClock?.(clock);
  const { initiator, roles, credential, conversation } = spec;
  const run: Run = {
    host,
    spec,
    caller: Object.freeze({ initiator, roles, credential, conversation }),
    client: attempt.client,
    attempt: crypto.randomUUID(),
    budget,
    clock,
    time: attempt.time ?? REAL_TIME,
    trace: attempt.trace ?? new TraceLog(),
    prompter: attempt.prompter ?? {},
    presets: attempt.presets ?? new PresetAnswers(program),
    messages: [],
    unanswered: [],
    resolvable: [],
    onHandlerBug: attempt.onHandlerBug,
    retryable: new WeakMap(),
    failedRounds: new WeakMap(),
    lostRounds: new Set(),
    refusedAnswers: new WeakMap(),
    reported: new WeakMap(),
    replayed: new WeakSet(),
  };
  const { run_id, entry_ref } = spec;
  const entry = program.callable(entry_ref);
  const site = { key: "0", ref: entry_ref, node: entry };
  // Every resume emits `run_started` and `run_completed` again, so their ids include their position in the trace.
  const position = run.trace.events.length;
  run.trace.emit("run_started", site, { entry_ref, resumed: position > 0, ...budget.limits }, position);

  const root = Frame.outermost(attempt.journal);
  root.steeredBy = spec.steered_by;
  let ending: Ending;
  let shown: Label;
  let refused: Question | undefined;
  try {
    clock.check();
    const label = await entryLabel(run, attempt.journal);
    const result = await invoke(run, root, { callee: entry, args: spec.inputs, label, node: entry });
    shown = root.resultLabel;
    ending = succeed(run, entry.kind === "tool", result);
  } catch (thrown) {
    ending = end(run, attempt, thrown);
    if (thrown instanceof Error) shown = errorLabel(thrown);
    if (thrown instanceof ToubaError && !attempt.cannotPause) refused = run.refusedAnswers.get(thrown);
  }
  run.trace.emit("run_completed", site, { status: ending.status, reason: ending.reason }, position);

  const waiting = isPause(ending.reason) ? run.unanswered : refused ? [refused] : [];
  const waits = waiting.filter((question) => question.kind === "wait");
  const untrusted = sourcesOf(join(root.disclosed, shown));
  const { isFinal, ...outcome } = ending;
  const about = { run_id, air_digest: host.airDigest, module_ref: program.air.module_ref, entry_ref };
  const result: RunResult = Object.assign(blankResult(about, run.trace.events), outcome, {
    messages: run.messages,
    pending_interactions: waiting.filter((question) => question.kind === "interaction"),
    pending_approvals: waiting.filter((question) => question.kind === "approval"),
    unresolved_effects: run.unanswered.filter((question) => question.kind === "effect"),
  });
  if (waits.length > 0) result.pending_waits = waits;
  if (ending.status === "failure" && run.resolvable.length > 0 && !attempt.cannotPause) {
    result.resolvable_effects = run.resolvable;
  }
  if (untrusted.length > 0) result.untrusted = untrusted;
  if (!attempt.cannotPause) result.phase = phaseOf(result, isFinal);
  return result;
}

function succeed(run: Run, isScanned: boolean, result: Value): Ending {
  if (!isScanned) refuseLeak(leakGuard(run), result, "SecretValueInResult", "the run's result");
  return { status: "success", reason: "completed", result, errors: [], isFinal: true };
}

function end(run: Run, { journal, cannotPause, onFailure }: Attempt, thrown: unknown): Ending {
  if (thrown instanceof Halt && !(thrown.isPause && cannotPause)) {
    const { status, reason } = thrown;
    return { status, reason, result: null, errors: [], isFinal: status === "stopped" };
  }
  const error = explain(run, thrown);
  const retryable = run.retryable.get(error) ?? [];
  for (const key of retryable) journal.forget(key);
  traceFailure(run.trace, undefined, error);
  onFailure?.(error);

  const isUnknown = error.facts.effect_outcome === "unknown" || run.lostRounds.size > 0;
  const isFinal = retryable.length === 0 && !isUnknown && !isMachineFault(error);
  const reported = run.reported.get(error);
  const failure = {
    status: "failure",
    reason: error.code,
    result: null,
    errors: error.diagnostics,
    isFinal,
    ...reported && { reported },
  } as const;
  const retryable_calls = run.failedRounds.get(error)?.filter((key) => !retryable.includes(key)) ?? [];
  if (retryable_calls.length === 0 || cannotPause) return failure;
  if (!run.replayed.has(error)) return { ...failure, retryable_calls };
  const help = "this failure is old, and nothing was called now: touba runs retry makes the call again";
  return { ...failure, errors: [{ ...error.diagnostics[0]!, help }], retryable_calls };
}

function explain(run: Run, thrown: unknown): ToubaError {
  if (thrown instanceof Halt && thrown.reason === "wait_pending") {
    return new ToubaError("PauseNeedsJournal", "the run must wait for long, and has no journal to wait in", {
      help: "keep a journal with --state FILE",
    });
  }
  if (thrown instanceof Halt) {
    return new ToubaError("PauseNeedsJournal", "the run must wait for a person, and has no journal to wait in", {
      help: "answer ahead with --human-decisions or --user-inputs, or keep a journal with --state FILE",
    });
  }
  const error = asToubaError(thrown);
  if (error.code !== "SecretValueInResult" || !run.replayed.has(error)) return error;
  const message = "a call's result was refused for holding a secret, and was not kept";
  return new ToubaError("EffectResultUnavailable", message, {
    help: "the call is not made again: check its effect, fix the handler, and give the result with touba runs resolve",
    place: error.place,
    facts: error.facts,
  });
}
