import { asToubaError } from "../core/errors/as_touba_error.ts";
import { isMachineFault } from "../core/errors/machine_fault.ts";
import type { ToubaError } from "../core/errors/touba_error.ts";
import type { Clock } from "../core/runtime/clock.ts";
import { type Attempt, execute } from "../core/runtime/execute.ts";
import { Halt } from "../core/runtime/halt.ts";
import { questionsOf } from "../core/runtime/questions.ts";
import type { RunResult } from "../core/runtime/result.ts";
import type { RunSpec } from "../core/runtime/run.ts";
import { timestamp } from "../core/runtime/time.ts";
import { TraceLog } from "../core/runtime/trace.ts";
import type { StoredRun } from "../platform/journal/run_rows.ts";
import type { RunStore } from "../platform/journal/run_store.ts";
import { RunWriter } from "../platform/journal/run_writer.ts";
import { SqliteJournal } from "../platform/journal/sqlite_journal.ts";
import { recordCancelled } from "./cancel_run.ts";
import type { OpenHost } from "./open_host.ts";
import { outageBackoffMs } from "./outage_backoff.ts";

/** Who is present during one attempt at a run, and what may interrupt it. */
export interface AttemptContext
  extends Pick<Attempt, "client" | "prompter" | "presets" | "signal" | "timeoutMs" | "onHandlerBug"> {
  /**
   * Set by a server, where neither an abort of `signal` nor a fault of the machine ends a run. The result's phase is
   * then `running`, and this process keeps the run, to try it again or to leave it for its successor.
   */
  persists?: boolean;
  /** Set by the process that serves the caller of a run with `isServed`. No other process may execute such a run. */
  serves?: boolean;
}

/** A run that this process has claimed and not yet passed to `RunService.proceed`. */
export interface OwnedRun {
  spec: RunSpec;
  stored: StoredRun;
}

/** Executes a run over its journal, and gives it up when it ends or pauses. */
export class RunAttempt {
  readonly result: Promise<RunResult>;
  readonly #writer: RunWriter;
  readonly #trace: TraceLog;
  #clock!: Clock;
  #savedEvents: number;
  #isSavingProgress = false;

  constructor(
    host: OpenHost,
    private readonly store: RunStore,
    private readonly run: OwnedRun,
    session: AttemptContext,
  ) {
    this.#trace = new TraceLog(store.events(run.stored));
    this.#savedEvents = this.#trace.events.length;
    this.#writer = new RunWriter(store.database, run.stored.id);
    this.result = this.#execute(host, session);
  }

  cancel(): void {
    this.#clock.end(new Halt("cancelled", "cancelled"));
  }

  async #execute(host: OpenHost, session: AttemptContext): Promise<RunResult> {
    const { spec, stored } = this.run;
    const { progress } = this.store;
    const reportProgress = (): Promise<void> => this.#reportProgress();
    let failure: ToubaError | undefined;
    try {
      const journal = new SqliteJournal(this.store, this.#writer, () => this.#addProgress());
      progress.add(reportProgress);
      const { client, prompter, presets, signal, timeoutMs, onHandlerBug } = session;
      const result = await execute(host, spec, {
        client,
        prompter,
        presets,
        signal,
        timeoutMs,
        onHandlerBug,
        journal,
        trace: this.#trace,
        time: host.time,
        elapsedMs: stored.elapsed_ms,
        onClock: (clock) => {
          this.#clock = clock;
          if (stored.is_cancelled) this.cancel();
        },
        onFailure: (error) => failure = error,
      });
      progress.delete(reportProgress);
      const isResumable = result.phase === "resumable";
      const isUnfinished = failure && isMachineFault(failure) ? isResumable : result.reason === "cancelled";
      const isOutage = session.persists && isResumable && failure?.facts.model_outage;
      const backoffMs = isOutage ? outageBackoffMs(this.#trace.events) : undefined;
      return await this.#end(result, Boolean(session.persists), isUnfinished, backoffMs && host.time.now() + backoffMs);
    } finally {
      progress.delete(reportProgress);
      this.#writer.close();
    }
  }

  async #end(result: RunResult, persists: boolean, isUnfinished: boolean, resumeAt?: number): Promise<RunResult> {
    const { store } = this;
    const { id } = this.#writer;
    let ended = result;
    try {
      this.#addProgress();
      await this.#writer.write(() => {
        const isCancelled = result.status !== "success" && store.isCancelled(id);
        if (persists && isUnfinished && !isCancelled) return ended = { ...result, phase: "running" };
        store.release(id, result, isCancelled ? undefined : resumeAt);
        if (persists && !isCancelled && resumeAt === undefined && hasFailed(result)) {
          store.audit.add({ time: timestamp(), kind: "run_failed", code: result.reason! }, this.run.stored);
        }
        const isCutShort = isUnfinished || result.status === "cancelled" || result.phase === "waiting";
        return ended = isCancelled && isCutShort ? recordCancelled(store, store.get(result.run_id)) : result;
      }, "process");
      return ended;
    } catch (thrown) {
      const { code, diagnostics } = asToubaError(thrown);
      const phase = persists ? "running" : "resumable";
      return { ...result, status: "failure", reason: code, phase, result: null, errors: diagnostics };
    }
  }

  /** An error here must not end a call that is under way. If it persists, the run's next step reports it. */
  async #reportProgress(): Promise<void> {
    if (this.#isSavingProgress) return;
    this.#isSavingProgress = true;
    try {
      if (this.store.isCancelled(this.#writer.id)) this.cancel();
      if (!this.#writer.isBehind) this.#addProgress();
      await this.#writer.save();
    } catch {
      // The changes stay with the writer, which tries them again.
    }
    this.#isSavingProgress = false;
  }

  #addProgress(): void {
    const events = this.#trace.events.slice(this.#savedEvents);
    const { elapsedMs } = this.#clock;
    this.#savedEvents += events.length;
    this.#writer.addToBatch(() => this.store.saveProgress(this.run.stored, events, elapsedMs));
  }
}

/** Whether to log `run_failed`. A run with an open question is left out, since people are notified of the question. */
function hasFailed(result: RunResult): boolean {
  return (result.status === "failure" || result.reason === "timeout") && questionsOf(result).length === 0;
}
