import { CancelledError, RestatePromise, type WorkflowContext } from "@restatedev/restate-sdk/fetch";
import type { Callable } from "../../core/air/model.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { OpenHost } from "../../host/open_host.ts";
import type { Deployment } from "../../host/deployment.ts";
import { type Budgets, buildSpec, checkHardened, readInputs } from "../../host/run_spec.ts";
import { unlessAborted } from "../../core/runtime/clock.ts";
import { refusedResult, type RunResult } from "../../core/runtime/result.ts";
import type { RunSpec } from "../../core/runtime/run.ts";
import { type Trace, TRACE_VERSION } from "../../core/runtime/trace.ts";
import { type Batch, BATCH_VERSION, BatchHistory, MAX_EVENTS, type RunEnding } from "./batch.ts";
import { type PackedProgram, unpackProgram } from "./kept_program.ts";
import { Segment, type SegmentSignals } from "./segment.ts";
import { readStart } from "./requests.ts";
import { handOver, retryLater } from "./restate_errors.ts";
import { firstAnswer, WAITING, type Waiting, waitingOf, waits } from "./waiting.ts";

/** What all runs of one workflow share on one worker. */
export interface Exposed {
  host: OpenHost;
  deployment: Deployment;
  program: PackedProgram | undefined;
  entry: Callable;
  budgets: Budgets;
  draining: AbortSignal;
}

/** A run's first entry. Its inputs are not copied here, since Restate has the request. */
interface Start {
  version: string;
  run: Trace["run"];
  spec: Omit<RunSpec, "inputs">;
  /** Absent from the runs of the first release. */
  program?: PackedProgram;
}

/** One attempt at a workflow. What it asks of Restate depends only on what Restate has stored, so it always replays. */
export async function driveRun(exposed: Exposed, context: WorkflowContext, body: Uint8Array): Promise<RunResult> {
  return await new RunDriver(exposed, context, body).drive();
}

class RunDriver {
  readonly #history = new BatchHistory();
  readonly #cancel = new AbortController();
  readonly #signals: SegmentSignals;

  constructor(
    private readonly exposed: Exposed,
    private readonly context: WorkflowContext,
    private readonly body: Uint8Array,
  ) {
    const stale = context.request().attemptCompletedSignal;
    this.#signals = { stale, draining: exposed.draining, cancelled: this.#cancel.signal };
  }

  async drive(): Promise<RunResult> {
    const start = await this.#store("start", () => this.#start());
    if ("refused" in start) return start.refused;
    if (start.version !== BATCH_VERSION) throw retryLater(unknownVersion());

    let before: Waiting | undefined;
    while (true) {
      const { ending, result_types = {} } = await this.#runSegment(start);
      if (!waits(ending)) {
        if (before) this.context.clear(WAITING);
        return this.#result(start, ending, before);
      }
      before = waitingOf(ending, result_types);
      this.context.set(WAITING, before);
      await this.#receiveAnswer(before);
    }
  }

  #start(): Start | { refused: RunResult } {
    const { host, entry, budgets, program } = this.exposed;
    const { module_ref } = host.program.air;
    const run = { run_id: crypto.randomUUID(), air_digest: host.airDigest, module_ref, entry_ref: entry.ref };
    // A damaged secrets file is this worker's fault, and no reason to refuse the run.
    const { guard } = orRetry(() => host.secrets.current());
    try {
      const request = readStart(this.body);
      const handle = guard.find([this.context.key, request.initiator ?? null, request.inputs.value]);
      if (handle !== undefined) throw secretInRequest(handle);
      const { inputs: _, ...spec } = buildSpec(host, { ...budgets, ...request, entry, runId: run.run_id });
      return { version: BATCH_VERSION, run, spec, program };
    } catch (thrown) {
      return { refused: refusedResult(asToubaError(thrown), run) };
    }
  }

  /** Reads back the stored batches. Where they run out, Restate calls the closure, and the interpreter starts. */
  async #runSegment(start: Start): Promise<Batch & { ending: RunEnding }> {
    let segment: Segment | undefined;
    while (true) {
      const batch: Batch = await this.#store("steps", () => (segment ??= this.#startSegment(start)).nextBatch());
      this.#history.add(batch);
      segment?.acknowledge();
      if (batch.ending) return { ...batch, ending: batch.ending };
    }
  }

  #startSegment(start: Start): Segment {
    // A cancelled run takes no step, so any program can end it.
    const isCancelled = this.#cancel.signal.aborted;
    const host = isCancelled ? this.exposed.host : orRetry(() => this.#hostFor(start));
    const entry = isCancelled ? this.exposed.entry : host.program.callable(start.spec.entry_ref);
    const inputs = isCancelled ? {} : readInputs(host, { entry, inputs: readStart(this.body).inputs });
    return new Segment(host, { ...start.spec, entry_ref: entry.ref, inputs }, this.#history, this.#signals);
  }

  #hostFor({ run, spec, program }: Start): OpenHost {
    const startedOn = { air_digest: run.air_digest!, is_approved: program?.is_approved ?? false };
    const host = this.exposed.deployment.hostFor(startedOn, () => program && unpackProgram(program));
    checkHardened(host, spec.limits);
    return host;
  }

  /**
   * Waits for an entry to be stored even if the run is cancelled meanwhile, since it may hold a side effect's outcome.
   */
  async #store<T>(name: string, produce: () => T | Promise<T>): Promise<T> {
    const entry = this.context.run(name, async () => await produce());
    while (true) {
      try {
        // A cancellation rejects only the promise that is awaited, so each wait takes a new wrapper.
        return (await RestatePromise.all([entry]))[0];
      } catch (thrown) {
        this.#takeCancellation(thrown);
      }
    }
  }

  async #receiveAnswer(waiting: Waiting): Promise<void> {
    const { draining, stale } = this.#signals;
    if (this.#cancel.signal.aborted) return;
    try {
      // `stale` is here to release the listener of an attempt that Restate suspends.
      const { id, answer } = await unlessAborted(
        AbortSignal.any([draining, stale]),
        firstAnswer(this.context, waiting),
      );
      this.#history.records.set(id, JSON.stringify(answer));
    } catch (thrown) {
      if (draining.aborted) throw handOver();
      this.#takeCancellation(thrown);
    }
  }

  #takeCancellation(thrown: unknown): void {
    if (!(thrown instanceof CancelledError)) throw thrown;
    this.#cancel.abort();
  }

  #result({ run }: Start, ending: RunEnding, before: Waiting | undefined): RunResult {
    const all = this.#history.events;
    const events = all.length > MAX_EVENTS ? [...all.slice(0, MAX_EVENTS / 2), ...all.slice(-MAX_EVENTS / 2)] : all;
    // Restate keeps only the result of a workflow that has returned, so such a run can never continue.
    const result: RunResult = {
      ...ending,
      phase: "done",
      retryable_calls: undefined,
      trace: { trace_protocol_version: TRACE_VERSION, run, events },
    };
    if (!before || ending.status !== "cancelled") return result;
    // A run that is cancelled while it waits replays nothing, so its messages and unknown effects are carried over
    // here.
    const unknown = before.unresolved_effects.filter(({ id }) => !this.#history.records.has(id));
    const unresolved = new Map([...unknown, ...ending.unresolved_effects].map((effect) => [effect.id, effect]));
    const messages = ending.messages.length > before.messages.length ? ending.messages : before.messages;
    return { ...result, messages, unresolved_effects: [...unresolved.values()] };
  }
}

function orRetry<T>(work: () => T): T {
  try {
    return work();
  } catch (thrown) {
    throw retryLater(asToubaError(thrown));
  }
}

function secretInRequest(secret_handle: string): ToubaError {
  const message = `the value of ${secret_handle} is in the request, which Restate stored before any worker saw it`;
  return new ToubaError("SecretValueInWorkflowRequest", message, {
    help: "rotate the secret and purge this invocation; a run needs only the handle",
    facts: { secret_handle },
  });
}

function unknownVersion(): ToubaError {
  return new ToubaError("UnsupportedJournalVersion", "a newer Touba started this run", { help: "upgrade this worker" });
}
