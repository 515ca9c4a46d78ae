/** How soon a process learns what another has written. */
const TICK_MS = 50;

/** The one timer that watches a journal, for everything in a process that waits for it to change. */
export class Changes {
  #tick: Promise<string> | undefined;

  /** `version` differs once anything has been committed, by any process. */
  constructor(private readonly version: () => string) {}

  /** Yields at once, then each time that the journal has changed since the last turn, and at least every `periodMs`. */
  async *each(signal: AbortSignal, periodMs = Infinity): AsyncGenerator<void> {
    while (!signal.aborted) {
      const [seen, since] = [this.version(), performance.now()];
      yield;
      while (!signal.aborted && await this.#nextTick() === seen && performance.now() - since < periodMs);
    }
  }

  #nextTick(): Promise<string> {
    return this.#tick ??= new Promise((wake) => setTimeout(wake, TICK_MS)).then(() => {
      this.#tick = undefined;
      return this.version();
    });
  }
}
