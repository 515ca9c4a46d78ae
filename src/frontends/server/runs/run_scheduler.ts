import type { Ref } from "../../../core/air/model.ts";
import { isCallable } from "../../../core/air/program.ts";
import { isServerTool } from "../../../core/authority/servers/server_refs.ts";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { isMachineFault } from "../../../core/errors/machine_fault.ts";
import { isOver } from "../../../core/runtime/phase.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import { within } from "../../../core/runtime/within.ts";
import { checkWaitsFor, type GivenAnswer } from "../../../host/answer.ts";
import { alreadyFinished } from "../../../host/cancel_run.ts";
import type { Claim, RunService } from "../../../host/run_service.ts";
import type { Budgets, RunRequest } from "../../../host/run_spec.ts";
import type { Origin } from "../../../platform/journal/run_rows.ts";
import type { RunFilter, RunStore, RunSummary, StoredRun } from "../../../platform/journal/run_store.ts";
import type { Log } from "../log.ts";
import { draining, HoldableHandlers } from "./holdable_handlers.ts";
import { type QueueLimits, RunQueue } from "./run_queue.ts";
import { ServedRuns } from "./served_runs.ts";
import { Sweeper } from "./sweeper.ts";

/** How long the end of a drain waits for a journal that cannot be written. */
const LAST_COMMIT_MS = 10_000;
/** A run with two open questions is running for a moment after the first answer, and the second waits that out. */
const ANSWER_TIMEOUT_MS = 2000;

export interface Started {
  runId: string;
  /** Set when an earlier request with the same key, or the same event, started the run. */
  isRepeat: boolean;
}

/** Stores a run, inside the transaction of `RunScheduler.start`, and gives its id. */
type Accept = (request: RunRequest, origin: Origin) => string;

interface Accepted {
  stored: StoredRun;
  timeout_ms: number | null;
}

export interface ListedRun extends RunSummary {
  trigger_ref: Ref | null;
  /** Whether it started on another program than the one that is served now. */
  older_program: boolean;
}

/**
 * The run service as a server uses it. A run is on disk before anyone is told of it, and then waits for its turn. So
 * each verb resolves once what it was given is on disk, and `settled` waits for the rest.
 */
export class RunScheduler {
  readonly queue: RunQueue;
  readonly store: RunStore;
  readonly served: ServedRuns;
  readonly #handlers: HoldableHandlers | undefined;
  #sweeper: Sweeper | undefined;
  /** The starts that wait for their commit, each of which may take a place in the queue. */
  #starting = 0;
  /** The run that is being added to the queue. If its turn comes at once, it need not be read back. */
  #accepted: Accepted | undefined;
  /** The runs that succeeded in this turn of the event loop, so that whoever waits for one need not read it back. */
  readonly #justSucceeded = new Map<string, RunReport>();

  /** `entries` are all that a run can start at on this server. */
  constructor(
    private readonly service: RunService,
    entries: Ref[],
    private readonly settings: QueueLimits & { budgets: Budgets; log: Log },
  ) {
    const { program, plan, bound } = service.host;
    const name = [program.air.module_ref, plan?.profile].join(" ").trim();
    const excluded = program.air.declarations.filter(isCallable)
      .filter((callable) => !entries.includes(callable.ref) && !isServerTool(callable)).map(({ ref }) => ref);
    this.store = service.store;
    this.served = new ServedRuns(this.store.database, { service: name, excluded });
    this.queue = new RunQueue(settings, (runId, signal) => this.#attempt(runId, signal));
    service.scope = name;
    if (bound) bound.handlers = this.#handlers = new HoldableHandlers(bound.handlers);
  }

  get isDraining(): boolean {
    return this.queue.isClosed;
  }

  /** Why the server can accept no run just now, if that is so. It never waits. */
  health(): ToubaError | undefined {
    return this.isDraining ? draining() : this.store.database.health();
  }

  /** From now on, also moves the runs that no request will, and holds what a run has done for as long as it takes. */
  sweep(): void {
    this.store.database.commits.timeouts.owedMs = Infinity;
    this.#sweeper = new Sweeper(this, this.service, this.settings.log);
  }

  /**
   * `decide` finds an earlier run or accepts a new one. It is the work of a transaction: all that it writes is on disk
   * together, or not at all.
   */
  async start(decide: (accept: Accept) => Started): Promise<Started> {
    const hasRoom = this.#starting++ < this.queue.room;
    let accepted: Accepted | undefined;
    const accept: Accept = (request, origin) => {
      accepted = { stored: this.#accept(request, origin, hasRoom), timeout_ms: origin.timeoutMs ?? null };
      return accepted.stored.run_id;
    };
    try {
      const started = await this.store.database.transaction("machine", () => decide(accept));
      this.#accepted = accepted;
      if (!started.isRepeat) this.queue.add(started.runId);
      this.#accepted = undefined;
      return started;
    } finally {
      this.#starting--;
    }
  }

  /** Continues a run that is not done. One that waits goes as far as its deadlines allow. */
  async resume(runId: string): Promise<void> {
    await this.#continue(runId, {
      check(run): void {
        if (run.phase === "done" || isOver(run)) throw alreadyFinished();
      },
    });
  }

  /** A refused answer changes nothing. */
  async answer(runId: string, answer: GivenAnswer & { id: string }): Promise<void> {
    const deadline = performance.now() + ANSWER_TIMEOUT_MS;
    for (let isLast = false; !isLast;) {
      while (this.queue.stateOf(runId) && !this.isDraining && performance.now() < deadline) {
        await within(deadline - performance.now(), this.settled(runId));
      }
      isLast = performance.now() >= deadline;
      try {
        return await this.#continue(runId, { answer, check: (run) => checkWaitsFor(run.ending, answer.id) });
      } catch (thrown) {
        // Another answer shared its commit, and came first.
        if (isLast || asToubaError(thrown).code !== "RunInProgress" || !this.queue.stateOf(runId)) throw thrown;
      }
    }
  }

  async retry(runId: string, by?: string): Promise<void> {
    await this.#continue(runId, { retry: { by } });
  }

  /** Resolves once the run has ended. Cancelling twice is harmless. */
  async cancel(runId: string, by?: string): Promise<void> {
    this.served.get(runId);
    await this.service.cancel(runId, by);
    this.queue.remove(runId);
    await this.settled(runId);
  }

  get(runId: string): RunReport {
    const succeeded = this.#justSucceeded.get(runId);
    if (succeeded) return succeeded;
    this.served.get(runId);
    return this.#live(this.service.get(runId));
  }

  summary(runId: string): ListedRun {
    this.served.get(runId);
    return this.#listed(this.store.summary(runId));
  }

  /** Newest first. */
  list(filter: Omit<RunFilter, "scope">): ListedRun[] {
    return this.service.list({ ...filter, scope: this.served.scope }).map((run) => this.#listed(run));
  }

  /** Resolves when the run has ended or paused, or the server will take it no further. */
  settled(runId: string): Promise<void> {
    return this.queue.left(runId);
  }

  /**
   * Takes no more runs, and gives those under way `graceMs` to end. The rest stop between two calls, or wherever they
   * are once `hurry` resolves. Whatever has not ended resumes at the next start.
   */
  async drain(graceMs: number, hurry: Promise<unknown>): Promise<void> {
    this.#sweeper?.stop();
    const idle = this.queue.close();
    await within(graceMs, Promise.race([idle, hurry]));
    await Promise.race([this.#handlers?.hold(), hurry]);
    Object.assign(this.store.database.commits.timeouts, { lockMs: LAST_COMMIT_MS, owedMs: LAST_COMMIT_MS });
    this.queue.abortAll();
    await idle;
  }

  #listed(run: RunSummary): ListedRun {
    const { trigger_ref } = this.served.get(run.run_id);
    return { ...this.#live(run), trigger_ref, older_program: run.air_digest !== this.service.host.airDigest };
  }

  /** The journal says `running` of a run that only waits for its turn. */
  #live<Run extends Pick<RunReport, "run_id" | "status">>(run: Run): Run {
    const isQueued = run.status === "running" && this.queue.stateOf(run.run_id) === "queued";
    return isQueued ? { ...run, status: "queued" } : run;
  }

  async #continue(runId: string, claim: Claim): Promise<void> {
    this.served.get(runId);
    if (this.isDraining) throw draining();
    if (await this.service.claim(runId, claim)) this.queue.add(runId);
  }

  #accept(request: RunRequest, origin: Origin, hasRoom: boolean): StoredRun {
    if (this.isDraining) throw draining();
    if (!hasRoom) throw new ToubaError("ServerBusy", "the queue of runs is full", { help: "try again in a moment" });
    const stored = this.service.accept({ ...request, ...this.settings.budgets, origin });
    if (stored.spec === null) {
      // No journal keeps such inputs, so the run could not outlive a crash.
      throw new ToubaError("SecretValueInRequest", "the inputs hold one of this server's secrets", {
        help: "leave it out; a tool receives its secrets by handle",
      });
    }
    return stored;
  }

  async #attempt(runId: string, signal: AbortSignal): Promise<"again" | undefined> {
    const { store, settings: { log } } = this;
    try {
      const accepted = this.#accepted?.stored.run_id === runId ? this.#accepted : undefined;
      const stored = accepted?.stored ?? store.get(runId);
      // It was cancelled as its turn came.
      if (stored.status !== "running") return undefined;
      const { timeout_ms } = accepted ?? this.served.get(runId);
      const timeoutMs = timeout_ms === null ? undefined : Math.max(0, timeout_ms - stored.elapsed_ms);
      const result = await this.service.proceed({ spec: stored.spec!, stored, isNew: accepted !== undefined }, {
        signal,
        timeoutMs,
        persists: true,
      });
      if (result.errors[0]) log(ToubaError.of(result.errors[0]), `run ${runId}`);
      if (result.status === "success" && this.#justSucceeded.set(runId, result).size === 1) {
        setImmediate(() => this.#justSucceeded.clear());
      }
      return result.phase === "running" ? "again" : undefined;
    } catch (thrown) {
      const error = asToubaError(thrown);
      log(error, `run ${runId}`);
      if (isMachineFault(error)) return "again";
      const abandon = (): void => store.abandon(runId, error.diagnostics[0]!);
      return await store.database.transaction("process", abandon).then(() => undefined, () => "again");
    }
  }
}
