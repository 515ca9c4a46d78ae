/** Time for the event loop to read what is already in the pipes. */
const MIN_CATCH_UP_MS = 5;

/**
 * A timeout for another process. If Touba itself was stalled, its timers fire before it reads the answers that arrived
 * meanwhile, and a long answer may have been stuck in a full pipe. So the timeout is extended once, by as long as it
 * fired late.
 */
export class Deadline {
  readonly #ms: number;
  readonly #onExpiry: () => void;
  readonly #timer: ReturnType<typeof setTimeout>;
  #dueAt: number;
  #catchUp: ReturnType<typeof setTimeout> | undefined;

  constructor(ms: number, onExpiry: () => void) {
    this.#ms = ms;
    this.#onExpiry = onExpiry;
    this.#dueAt = performance.now() + ms;
    this.#timer = setTimeout(() => this.#putOff(), ms);
  }

  /** Restarts the full timeout. This costs far less than a new timer. */
  restart(): void {
    this.#dueAt = performance.now() + this.#ms;
    clearTimeout(this.#catchUp);
    this.#timer.refresh();
  }

  clear(): void {
    clearTimeout(this.#timer);
    clearTimeout(this.#catchUp);
  }

  #putOff(): void {
    const lateness = Math.min(performance.now() - this.#dueAt, this.#ms);
    this.#catchUp = setTimeout(this.#onExpiry, Math.max(lateness, MIN_CATCH_UP_MS));
  }
}
