interface Place {
  abort: AbortController;
  left: PromiseWithResolvers<void>;
  /** Set for a run that takes no place from the others. */
  skipsQueue?: boolean;
  /** How many of its turns have ended with the run neither ended nor paused. */
  tries: number;
}

export interface QueueLimits {
  concurrency: number;
  /** How many more runs may wait for a turn. */
  queue: number;
}

const FIRST_DELAY_MS = 200;
const MAX_DELAY_MS = 30_000;

/** Runs queued runs in order, a limited number at a time. It holds only their ids, since the rest is in the journal. */
export class RunQueue {
  readonly #waiting = new Map<string, Place>();
  readonly #running = new Map<string, Place>();
  readonly #delayed = new Map<string, Place & { timer: ReturnType<typeof setTimeout> }>();
  #skipping = 0;
  #isClosed = false;

  /** `attempt` never rejects. If it returns `"again"`, the run gets another turn after a growing delay. */
  constructor(
    private readonly limits: QueueLimits,
    private readonly attempt: (runId: string, signal: AbortSignal) => Promise<"again" | undefined>,
  ) {}

  /** How many more runs the queue can accept. */
  get room(): number {
    const size = this.#running.size - this.#skipping + this.#waiting.size + this.#delayed.size;
    return Math.max(0, this.limits.concurrency + this.limits.queue - size);
  }

  get isIdle(): boolean {
    return this.#running.size === 0;
  }

  stateOf(runId: string): "queued" | "running" | undefined {
    if (this.#running.has(runId)) return "running";
    return this.#waiting.has(runId) || this.#delayed.has(runId) ? "queued" : undefined;
  }

  /** Never refuses: a run that was accepted once is owed its turn, however full the queue. */ add(
    runId: string,
    { skipsQueue = false } = {},
  ): void {
    const place = { abort: new AbortController(), left: Promise.withResolvers<void>(), tries: 0, skipsQueue };
    if (skipsQueue && !this.#isClosed && !this.#running.has(runId)) this.#run(runId, place);
    else this.#enqueue(runId, place);
  }

  /** Resolves when the run has left the queue or the queue will not start it, or at once if it is not there. */
  async left(runId: string): Promise<void> {
    await (this.#waiting.get(runId) ?? this.#running.get(runId) ?? this.#delayed.get(runId))?.left.promise;
  }

  /** Drops a run that waits for its turn. */
  remove(runId: string): void {
    clearTimeout(this.#delayed.get(runId)?.timer);
    for (const places of [this.#waiting, this.#delayed]) {
      places.get(runId)?.left.resolve();
      places.delete(runId);
    }
  }

  /** Starts nothing more, and resolves when every run that had its turn has left. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const { timer } of this.#delayed.values()) clearTimeout(timer);
    for (const { left } of [...this.#waiting.values(), ...this.#delayed.values()]) left.resolve();
    await Promise.all([...this.#running.values()].map(({ left }) => left.promise));
  }

  abortAll(): void {
    for (const { abort } of this.#running.values()) abort.abort();
  }

  #enqueue(runId: string, place: Place): void {
    this.#delayed.delete(runId);
    this.#waiting.set(runId, place);
    if (this.#isClosed) place.left.resolve();
    this.#advance();
  }

  #advance(): void {
    for (const [runId, place] of this.#waiting) {
      if (this.#isClosed || this.#running.size - this.#skipping >= this.limits.concurrency) return;
      // One commit can both end a run's turn and claim it for the next.
      if (this.#running.has(runId)) continue;
      this.#waiting.delete(runId);
      this.#run(runId, place);
    }
  }

  async #run(runId: string, place: Place): Promise<void> {
    this.#running.set(runId, place);
    if (place.skipsQueue) this.#skipping++;
    const next = await this.attempt(runId, place.abort.signal);
    if (place.skipsQueue) this.#skipping--;
    this.#running.delete(runId);
    if (next === "again" && !this.#isClosed) this.#delay(runId, place);
    else place.left.resolve();
    this.#advance();
  }

  #delay(runId: string, place: Place): void {
    const delayMs = Math.min(FIRST_DELAY_MS * 2 ** place.tries++, MAX_DELAY_MS) * (0.5 + Math.random() / 2);
    this.#delayed.set(runId, { ...place, timer: setTimeout(() => this.#enqueue(runId, place), delayMs) });
  }
}
