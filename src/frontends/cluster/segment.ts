import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { isMachineFault } from "../../core/errors/machine_fault.ts";
import type { ToubaError } from "../../core/errors/touba_error.ts";
import type { Clock } from "../../core/runtime/clock.ts";
import { execute } from "../../core/runtime/execute.ts";
import type { Host } from "../../core/runtime/ports/host.ts";
import { refusedResult, type RunResult } from "../../core/runtime/result.ts";
import type { RunSpec } from "../../core/runtime/run.ts";
import { TraceLog } from "../../core/runtime/trace.ts";
import {
  type Batch,
  type BatchHistory,
  bytesOf,
  MAX_EVENTS,
  MAX_RECORD_BYTES,
  type RunEnding,
  tooLarge,
} from "./batch.ts";
import { handOver, retryLater } from "./restate_errors.ts";
import { type AttemptSignals, RestateJournal } from "./restate_journal.ts";
import { resultTypes } from "./waiting.ts";

/** A batch goes out at least this often, so that Restate never takes a slow handler for a dead worker. */
const HEARTBEAT_MS = 5_000;

export interface SegmentSignals extends AttemptSignals {
  cancelled: AbortSignal;
}

/** One pass of the interpreter over a run's history, until the run ends or waits. It is read out as batches. */
export class Segment {
  readonly #journal: RestateJournal;
  readonly #trace: TraceLog;
  #clock: Clock | undefined;
  #ending: RunEnding | undefined;
  #machineFault: ToubaError | undefined;
  #wake = (): void => {};

  constructor(
    private readonly host: Host,
    spec: RunSpec,
    private readonly history: BatchHistory,
    private readonly signals: SegmentSignals,
  ) {
    this.#journal = new RestateJournal(history.records, signals, () => this.#wake());
    this.#trace = new TraceLog(history.events);
    execute(host, spec, {
      journal: this.#journal,
      trace: this.#trace,
      elapsedMs: history.elapsedMs,
      signal: AbortSignal.any([signals.stale, signals.cancelled]),
      onClock: (clock) => this.#clock = clock,
      onFailure: (error) => this.#machineFault = isMachineFault(error) ? error : undefined,
    }).then((result) => {
      const ending = withWritesUnresolved(host, endingOf(result));
      return bytesOf(ending) > MAX_RECORD_BYTES ? failed(tooLarge("the run's result"), spec) : ending;
    }).catch((thrown) => failed(asToubaError(thrown), spec)).then((ending) => {
      this.#ending = ending;
      this.#wake();
    });
  }

  /** Waits until there is something to store. Throws, and so stores nothing, when another attempt should take over. */
  async nextBatch(): Promise<Batch> {
    const { stale, draining } = this.signals;
    const journal = this.#journal;
    let isDue = false;
    using cleanUp = new DisposableStack();
    const wake = (): void => this.#wake();
    cleanUp.adopt(setTimeout(() => (isDue = true, wake()), HEARTBEAT_MS), clearTimeout);
    draining.addEventListener("abort", wake);
    cleanUp.defer(() => draining.removeEventListener("abort", wake));

    while (!journal.hasQueued && !this.#ending && !isDue) {
      if (draining.aborted && journal.isIdle) throw handOver();
      await new Promise<void>((resolve) => this.#wake = resolve);
    }
    // The interpreter sees a lost connection as a cancellation, which must never become the run's result.
    if (stale.aborted) throw handOver();

    if (this.#passingFault && !journal.hasQueued) throw retryLater(this.#passingFault);

    const changes = journal.take();
    const saved = this.history.events.length;
    const events = this.#trace.events.slice(saved, saved + MAX_EVENTS);
    const isLast = !journal.hasQueued && !this.#passingFault && saved + events.length === this.#trace.events.length;
    const batch = { changes, events, elapsed_ms: Math.round(this.#clock!.elapsedMs) };
    const ending = isLast ? this.#ending : undefined;
    return ending ? { ...batch, ending, result_types: resultTypes(this.host.program, ending) } : batch;
  }

  acknowledge(): void {
    this.#journal.acknowledge();
  }

  /** A fault of this machine is never a run's result: Restate tries again, perhaps on another. */
  get #passingFault(): ToubaError | undefined {
    return this.#ending?.phase === "resumable" ? this.#machineFault : undefined;
  }
}

function endingOf({ trace: _, ...ending }: RunResult): RunEnding {
  return ending;
}

/**
 * A workflow that has returned cannot continue, so a failed run waits for each external write that an operator could
 * resolve. A tool with no contract may be a mere read, whose bad result should fail the run.
 */
function withWritesUnresolved({ bound }: Host, ending: RunEnding): RunEnding {
  const { writes = [], others } = Object.groupBy(
    ending.resolvable_effects ?? [],
    ({ tool_ref }) =>
      bound?.manifest.value.bindings.get(tool_ref)?.effect_contract?.kind === "external_write" ? "writes" : "others",
  );
  return { ...ending, unresolved_effects: [...ending.unresolved_effects, ...writes], resolvable_effects: others };
}

function failed(error: ToubaError, { run_id }: RunSpec): RunEnding {
  return endingOf(refusedResult(error, { run_id }));
}
