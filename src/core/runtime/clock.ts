import type { Budget } from "./budget.ts";
import { Halt } from "./halt.ts";

/** How long the interpreter may keep timers, signals and other runs waiting. */
const MAX_TURN_MS = 20;
export const MAX_TIMER_MS = 2 ** 31 - 1;

export interface Interruptions {
  signal?: AbortSignal;
  /** Cancels this attempt at the run after so long, whatever it is doing. */
  timeoutMs?: number;
  /** Time that earlier attempts spent. */
  elapsedMs?: number;
}

/** Ends a run from outside: on cancellation, on its timeout, and when its time budget is spent. */
export class Clock implements Disposable {
  readonly #abort = new AbortController();
  readonly #outer: AbortSignal | undefined;
  readonly #cancel = (): void => this.end(new Halt("cancelled", "cancelled"));
  readonly #timeout: ReturnType<typeof setTimeout> | undefined;
  readonly #budget: Budget;
  #banked: number;
  #runningSince: number | undefined;
  #budgetTimer: ReturnType<typeof setTimeout> | undefined;
  #waits = 0;
  #turnEnds = performance.now() + MAX_TURN_MS;
  #ended = false;

  constructor(budget: Budget, { signal, timeoutMs, elapsedMs = 0 }: Interruptions) {
    this.#budget = budget;
    this.#banked = elapsedMs;
    this.#outer = signal;
    if (signal?.aborted) this.#cancel();
    signal?.addEventListener("abort", this.#cancel);
    if (timeoutMs !== undefined) {
      const timeOut = (): void => this.end(new Halt("cancelled", "timeout"));
      this.#timeout = setTimeout(timeOut, Math.min(timeoutMs, MAX_TIMER_MS));
    }
    this.#start();
  }

  /** Aborts when the run must end. Its `reason` is the error that the run ends with. */
  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  get elapsedMs(): number {
    return this.#banked + (this.#runningSince === undefined ? 0 : performance.now() - this.#runningSince);
  }

  end(reason: Error): void {
    this.#ended = true;
    this.#abort.abort(reason);
  }

  check(): void {
    if (this.#ended) throw this.signal.reason;
  }

  /** Pure computation never waits for anything, so without this no timer or Ctrl-C would be noticed. */
  async yieldIfDue(): Promise<void> {
    if (performance.now() > this.#turnEnds) {
      await new Promise((resume) => setTimeout(resume));
      this.beginTurn();
    }
    this.check();
  }

  /** Call this after real I/O, when other tasks have had their turn. It saves a yield, which takes a millisecond. */
  beginTurn(): void {
    this.#turnEnds = performance.now() + MAX_TURN_MS;
  }

  /** Stops the clock during `wait`, because time spent waiting for a person does not count against the run. */
  async whileStopped<T>(wait: () => Promise<T>): Promise<T> {
    if (this.#waits++ === 0) this.#stop();
    try {
      return await wait();
    } finally {
      if (--this.#waits === 0) this.#start();
    }
  }

  #start(): void {
    this.#runningSince = performance.now();
    const remaining = (this.#budget.limits.max_run_ms ?? Infinity) - this.#banked;
    const expire = (): void => this.end(this.#budget.refusal("max_run_ms"));
    if (remaining <= 0) expire();
    else if (remaining <= MAX_TIMER_MS) this.#budgetTimer = setTimeout(expire, remaining);
  }

  #stop(): void {
    this.#banked = this.elapsedMs;
    this.#runningSince = undefined;
    clearTimeout(this.#budgetTimer);
  }

  [Symbol.dispose](): void {
    this.#stop();
    clearTimeout(this.#timeout);
    this.#outer?.removeEventListener("abort", this.#cancel);
  }
}

/** Settles as `work` does, or rejects as soon as `signal` aborts, even if `work` ignores the signal. */
export function unlessAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
