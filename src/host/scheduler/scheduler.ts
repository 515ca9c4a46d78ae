import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { isMachineFault } from "../../core/errors/machine_fault.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { Actor } from "../../core/runtime/audit_events.ts";
import { hasEnded, isOver } from "../../core/runtime/phase.ts";
import type { McpClient } from "../../core/runtime/ports/client.ts";
import type { RunReport, RunResult } from "../../core/runtime/result.ts";
import type { RunSpec } from "../../core/runtime/run.ts";
import { within } from "../../core/runtime/within.ts";
import type { RunSummary, StoredRun } from "../../platform/journal/run_rows.ts";
import type { RunFilter } from "../../platform/journal/run_filter.ts";
import { checkWaitsFor, type GivenAnswer, notWaitingFor } from "../answer.ts";
import type { AttemptContext, OwnedRun } from "../attempt_run.ts";
import { alreadyFinished } from "../cancel_run.ts";
import type { Log } from "../log.ts";
import { type OpenHost, openHost } from "../open_host.ts";
import type { RunRecords } from "../run_records.ts";
import { type Claim, RunService } from "../run_service.ts";
import { optionsOf } from "../stored_setup.ts";
import { draining, HoldableHandlers } from "./holdable_handlers.ts";
import { type QueueLimits, RunQueue } from "./run_queue.ts";

/** How long the end of a drain waits for a journal that cannot be written. */
const LAST_COMMIT_MS = 10_000;
/** A run's events name a question a moment before the run pauses for it. An answer waits this long for that pause. */
const PAUSING_RUN_MS = 2000;
/** How long an answer to an open question waits for its run to finish the work of an earlier answer. */
const BUSY_RUN_MS = 10 * 60_000;
const LOOK_MS = 250;

/** An MCP client of this process that is waiting on a run. Such runs skip the queue. */
export interface Attendant {
  client: McpClient;
  /** Cancels the attempt that the call itself began. A later one follows an approval, and is left to finish. */
  signal?: AbortSignal;
  /** The request as it came. The journal has no copy of one that holds a secret, which the gate must still refuse. */
  spec?: RunSpec;
  /** Told how each attempt ended. */
  onResult(result: RunResult): void;
}

export interface SchedulerSettings extends Partial<QueueLimits> {
  log: Log;
}

/**
 * Drives runs for every long-lived front end: the HTTP API, the MCP gateway and the console. A run is on disk before
 * anyone is told of it, and then waits for its turn. So each method resolves once its input is on disk, and `settled`
 * waits for the run itself.
 */
export class Scheduler {
  readonly queue: RunQueue;
  readonly attendants = new Map<string, Attendant>();
  readonly #handlers: HoldableHandlers | undefined;
  readonly #draining = new AbortController();
  /** The services that were opened for one run each. */
  readonly #borrowed = new Map<string, RunService>();
  /** Hosts that are being opened, so that concurrent look-ups of runs with the same files share one. */
  readonly #opening = new Map<string, Promise<OpenHost>>();
  /** The run that is being added to the queue. If its turn comes at once, it need not be read back. */
  #accepted: StoredRun | undefined;
  /** The runs that ended in this turn of the event loop, so that whoever waits for one need not read it back. */
  readonly #justEnded = new Map<string, RunReport>();

  /** With no `service`, each run goes on with the files that it started with, as under `touba runs`. */
  constructor(
    readonly records: RunRecords,
    private readonly service: RunService | undefined,
    private readonly settings: SchedulerSettings,
  ) {
    const { concurrency = Infinity, queue = 0 } = settings;
    this.queue = new RunQueue({ concurrency, queue }, (runId, signal) => this.#attempt(runId, signal));
    const bound = service?.host.bound;
    if (bound) bound.handlers = this.#handlers = new HoldableHandlers(bound.handlers);
  }

  /** Aborts when the drain begins. */
  get draining(): AbortSignal {
    return this.#draining.signal;
  }

  /** Why no run can be accepted just now, if that is so. It never waits. */
  health(): ToubaError | undefined {
    return this.draining.aborted ? draining() : this.records.store.database.health();
  }

  /** Gives its turn to a run that has just been stored. */
  add(run: StoredRun): void {
    this.#accepted = run;
    this.#enqueue(run.run_id);
    this.#accepted = undefined;
  }

  /** Continues a run that is not done. A waiting run advances only if one of its deadlines has passed. */
  async resume(runId: string): Promise<void> {
    await this.#continue(runId, {
      check(run): void {
        if (run.phase === "done" || isOver(run)) throw alreadyFinished();
      },
    });
  }

  /** A run takes an answer only while it is paused, so this waits for a busy one. A refused answer changes nothing. */
  async answer(runId: string, answer: GivenAnswer & { id: string }): Promise<void> {
    const { records, queue } = this;
    const { id } = answer;
    const since = performance.now();
    const isBusy = (): boolean => queue.stateOf(runId) !== undefined || records.summary(runId).status === "running";
    const mayWait = (): boolean => {
      const run = records.summary(runId);
      if (records.actions(run).some(({ question_id }) => question_id === id)) throw notWaitingFor();
      const isOpen = records.questions({ run: run.id, id, limit: 1, withoutValues: true }).length > 0;
      return !this.draining.aborted && performance.now() - since < (isOpen ? BUSY_RUN_MS : PAUSING_RUN_MS);
    };
    while (true) {
      while (isBusy() && mayWait()) {
        // Nothing here tells when another process lets go of a run.
        await within(LOOK_MS, queue.stateOf(runId) ? this.settled(runId) : new Promise(() => {}));
      }
      try {
        return await this.#continue(runId, { answer, check: (run) => checkWaitsFor(run.ending, id) });
      } catch (thrown) {
        // Another answer in the same commit claimed the run first, so wait and try again.
        if (asToubaError(thrown).code !== "RunInProgress" || !mayWait()) throw thrown;
      }
    }
  }

  async retry(runId: string, actor: Actor = {}): Promise<void> {
    await this.#continue(runId, { retry: actor });
  }

  /** Resolves once the run has ended. Cancelling twice is harmless. */
  async cancel(runId: string, actor: Actor = {}): Promise<void> {
    this.records.summary(runId);
    const service = this.service ?? this.#borrowed.get(runId);
    await (service ?? this.records).cancel(runId, actor);
    this.queue.remove(runId);
    await this.settled(runId);
  }

  get(runId: string): RunReport {
    return this.#justEnded.get(runId) ?? this.#live(this.records.report(this.records.get(runId)));
  }

  summary(runId: string): RunSummary {
    return this.#live(this.records.summary(runId));
  }

  /** Newest first. */
  list(filter: Omit<RunFilter, "scope">): RunSummary[] {
    return this.records.list(filter).map((run) => this.#live(run));
  }

  /** The host that a run would continue under, for reading only. Returns `undefined` if its files cannot be opened. */
  async hostOf(runId: string): Promise<OpenHost | undefined> {
    try {
      const run = this.records.get(runId);
      if (this.service) return this.service.programFor(run);
      const key = JSON.stringify([run.setup, run.air_digest]);
      const opening = this.#opening.get(key) ??
        openHost(optionsOf(this.records, run)).then((host) => host.close().then(() => host))
          .finally(() => this.#opening.delete(key));
      this.#opening.set(key, opening);
      return await opening;
    } catch (thrown) {
      if (thrown instanceof ToubaError) return undefined;
      throw thrown;
    }
  }

  /** Whether a run started on another program than the one that is served. */
  isOlder({ air_digest }: RunSummary): boolean {
    return this.service !== undefined && air_digest !== this.service.host.airDigest;
  }

  /** Resolves when the run has ended or paused, or this process will take it no further. */
  settled(runId: string): Promise<void> {
    return this.queue.left(runId);
  }

  /**
   * Takes no more runs, and gives those under way `graceMs` to end. The rest stop between two calls, or wherever they
   * are once `hurry` resolves. Whatever has not ended can be resumed.
   */
  async drain(graceMs: number, hurry: Promise<unknown>): Promise<void> {
    this.#draining.abort();
    const idle = this.queue.close();
    await within(graceMs, Promise.race([idle, hurry]));
    await Promise.race([this.#handlers?.hold(), hurry]);
    Object.assign(this.records.store.database.commits.timeouts, { lockMs: LAST_COMMIT_MS, owedMs: LAST_COMMIT_MS });
    this.queue.abortAll();
    await idle;
  }

  /** Reports `queued` for a run that is waiting for its turn, which the journal records as `running`. */
  #live<Run extends Pick<RunReport, "run_id" | "status">>(run: Run): Run {
    const isQueued = run.status === "running" && this.queue.stateOf(run.run_id) === "queued";
    return isQueued ? { ...run, status: "queued" } : run;
  }

  #enqueue(runId: string): void {
    this.#justEnded.delete(runId);
    this.queue.add(runId, { skipsQueue: this.attendants.has(runId) });
  }

  async #continue(runId: string, claim: Claim): Promise<void> {
    const { records } = this;
    records.summary(runId);
    if (this.draining.aborted) throw draining();
    const service = this.service ?? await RunService.open(optionsOf(records, records.get(runId)), records.store);
    const attendant = this.attendants.get(runId);
    let owned: OwnedRun | undefined;
    try {
      await service.refresh();
      owned = await service.claim(runId, { ...claim, serves: attendant !== undefined });
    } finally {
      if (!owned && !this.service) await service.close();
    }
    if (!owned) return;
    // The sweeper may have dropped it while the claim waited for its commit.
    if (attendant && !this.attendants.has(runId)) this.attendants.set(runId, attendant);
    if (!this.service) this.#borrowed.set(runId, service);
    this.#enqueue(runId);
  }

  async #attempt(runId: string, signal: AbortSignal): Promise<"again" | undefined> {
    const { records: { store }, settings: { log } } = this;
    const service = this.service ?? this.#borrowed.get(runId)!;
    try {
      const stored = this.#accepted?.run_id === runId ? this.#accepted : store.get(runId);
      // It was cancelled as its turn came.
      if (stored.status !== "running") return undefined;
      const attendant = this.attendants.get(runId);
      const spec = stored.spec ?? attendant!.spec!;
      const result = await service.proceed({ spec, stored }, {
        ...this.#sessionFor(stored, signal, attendant),
        onHandlerBug: (error) => log(error, `run ${runId}, whose agent went on`),
      });
      if (attendant) attendant.onResult(result);
      else if (result.errors[0] && this.service) log(ToubaError.of(result.errors[0]), `run ${runId}`);
      if (result.phase !== "waiting") this.attendants.delete(runId);
      if (
        (result.status === "success" || (attendant && hasEnded(result))) &&
        this.#justEnded.set(runId, result).size === 1
      ) {
        setImmediate(() => this.#justEnded.clear());
      }
      return result.phase === "running" ? "again" : undefined;
    } catch (thrown) {
      const error = asToubaError(thrown);
      log(error, `run ${runId}`);
      if (isMachineFault(error) && this.service) return "again";
      const abandon = (): void => store.abandon(runId, error.diagnostics[0]!);
      return await store.database.transaction("process", abandon).then(() => undefined, () => this.service && "again");
    } finally {
      if (this.#borrowed.get(runId) === service) this.#borrowed.delete(runId);
      if (!this.service) await service.close();
    }
  }

  /** A server's own run outlives a drain or a fault of the machine. A client's is resumed when it repeats its call. */
  #sessionFor(
    { timeout_ms, elapsed_ms }: StoredRun,
    signal: AbortSignal,
    attendant: Attendant | undefined,
  ): AttemptContext {
    const timeoutMs = timeout_ms === null ? undefined : Math.max(0, timeout_ms - elapsed_ms);
    if (!attendant) return { signal, timeoutMs, persists: this.service !== undefined };
    const { client, signal: cancelled } = attendant;
    attendant.signal = undefined;
    return { client, signal: cancelled ? AbortSignal.any([signal, cancelled]) : signal, timeoutMs };
  }
}
