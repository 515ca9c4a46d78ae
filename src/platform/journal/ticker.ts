/** One timer for many listeners. Setting and clearing a timer for each would cost a quick run a tenth of its time. */
export class Ticker {
  readonly #listeners = new Set<() => void>();
  #timer: ReturnType<typeof setInterval> | undefined;

  constructor(private readonly periodMs: number) {}

  /** It is first called within one period. */
  add(listener: () => void): void {
    this.#listeners.add(listener);
    this.#timer ??= setInterval(() => this.#tick(), this.periodMs);
  }

  delete(listener: () => void): void {
    this.#listeners.delete(listener);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #tick(): void {
    if (this.#listeners.size === 0) this.stop();
    for (const listener of [...this.#listeners]) listener();
  }
}
