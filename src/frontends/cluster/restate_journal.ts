import { unlessAborted } from "../../core/runtime/clock.ts";
import { fanOutByKey } from "../../core/runtime/fan_out.ts";
import { isOutcomeKey, startedBranches } from "../../core/runtime/journal_keys.ts";
import type { FanOut, Journal, ReceivedAnswer } from "../../core/runtime/ports/journal.ts";
import type { Question } from "../../core/runtime/questions.ts";
import { bytesOf, MAX_RECORD_BYTES, type RecordChange, tooLarge } from "./batch.ts";

/** What ends one attempt at a run without ending the run. */
export interface AttemptSignals {
  /** Restate has let go of this attempt, and may have given the run to another worker. */
  stale: AbortSignal;
  /** The worker is shutting down. */
  draining: AbortSignal;
}

interface Unsaved {
  change: RecordChange;
  bytes: number;
  onSaved(): void;
}

/** Queues records for Restate, and lets no step go on until Restate has acknowledged its record. */
export class RestateJournal implements Journal {
  readonly earlierKeys: string[];
  readonly #started: Map<string, number>;
  readonly #queued: Unsaved[] = [];
  #sent: Unsaved[] = [];
  #performing = 0;

  constructor(
    private readonly records: ReadonlyMap<string, string>,
    private readonly signals: AttemptSignals,
    private readonly onChange: () => void,
  ) {
    this.earlierKeys = [...records.keys()];
    this.#started = startedBranches(this.earlierKeys);
  }

  get hasQueued(): boolean {
    return this.#queued.length > 0;
  }

  /** Whether stopping now would lose nothing. */
  get isIdle(): boolean {
    return this.#performing === 0 && !this.hasQueued;
  }

  isRecorded(key: string): boolean {
    return this.records.has(key);
  }

  async once<T>(key: string, perform: () => T | Promise<T>): Promise<T> {
    const recorded = this.records.get(key);
    if (recorded !== undefined) return JSON.parse(recorded);
    const { stale, draining } = this.signals;
    // While draining, a new step is left to the next worker. A dispatch that is already announced must be made here.
    if (draining.aborted && !isOutcomeKey(key)) await unlessAborted(stale, new Promise(() => {}));

    let value: T;
    let saved: Promise<void>;
    this.#performing++;
    try {
      value = await perform();
      saved = this.#queue([key, JSON.stringify(value)]);
    } finally {
      this.#performing--;
      this.onChange();
    }
    await unlessAborted(stale, saved);
    return value;
  }

  /** Nobody is present on a worker, so this never asks. Answers and deadlines arrive through durable promises. */
  answered<Q extends Question>({ id }: Q): Promise<ReceivedAnswer<Q>> {
    const recorded = this.records.get(id);
    return Promise.resolve(recorded === undefined ? undefined : JSON.parse(recorded));
  }

  fanOut<T>(fan: FanOut<T>): Promise<PromiseSettledResult<T>[]> {
    return fanOutByKey(this, fan, this.#started.get(fan.key));
  }

  forget(key: string): void {
    this.#queue([key]);
    this.onChange();
  }

  /** As many of the queued changes as fit in one batch. */
  take(): RecordChange[] {
    let bytes = 0;
    const firstLeft = this.#queued.findIndex((each) => (bytes += each.bytes) > MAX_RECORD_BYTES);
    this.#sent = this.#queued.splice(0, firstLeft === -1 ? Infinity : firstLeft);
    return this.#sent.map(({ change }) => change);
  }

  /** Restate has stored what `take` last gave. */
  acknowledge(): void {
    for (const { onSaved } of this.#sent.splice(0)) onSaved();
  }

  #queue(change: RecordChange): Promise<void> {
    const bytes = bytesOf(change);
    if (bytes > MAX_RECORD_BYTES) throw tooLarge("a call's result");
    return new Promise((onSaved) => this.#queued.push({ change, bytes, onSaved }));
  }
}
