import { ToubaError } from "../../core/errors/touba_error.ts";

export interface PoolLimits {
  /** The most processes and remote connections that live at a time, of all handlers and servers together. */
  maxProcesses: number;
  /** How long a call waits for a place while every process is busy. */
  waitMs: number;
}

const DEFAULT_LIMITS: PoolLimits = { maxProcesses: 128, waitMs: 30_000 };

/** Room for one process. It is held from the decision to start that process until the process is gone. */
export interface PoolSlot {
  /** The process has no call. The pool calls `end` when `idleMs` have passed, or sooner if it wants the place back. */
  rest(idleMs: number, end: () => void): void;
  /** The process has a call again. */
  wake(): void;
  free(): void;
}

interface Rest {
  launchKey: string;
  until: number;
  end(): void;
}

/** Decides how many processes live, and when an idle one ends. Handlers and MCP servers share one pool. */
export class Pool {
  readonly #limits: PoolLimits;
  readonly #taken = new Set<PoolSlot>();
  /** The least recently used is first. */
  readonly #resting = new Map<PoolSlot, Rest>();
  /** Those whose processes the pool has ended, and which are not yet gone. */
  readonly #ending = new Set<PoolSlot>();
  readonly #waiting = new Set<() => void>();
  #retained: ReadonlySet<string> | undefined;
  #sweep: { at: number; timer: ReturnType<typeof setTimeout> } | undefined;

  constructor(limits: Partial<PoolLimits> = {}) {
    this.#limits = { ...DEFAULT_LIMITS, ...limits };
  }

  get size(): number {
    return this.#taken.size;
  }

  /** A place, if one is free now. */
  tryTake(launchKey: string): PoolSlot | undefined {
    if (this.#taken.size >= this.#limits.maxProcesses) return undefined;
    const place: PoolSlot = {
      rest: (idleMs, end) => this.#rest(place, { launchKey, until: performance.now() + idleMs, end }),
      wake: () => void this.#resting.delete(place),
      free: () => this.#free(place),
    };
    this.#taken.add(place);
    return place;
  }

  /**
   * Waits in line for a place, and ends the least recently used idle process to make one. It gives nothing if `signal`
   * aborts, and rejects with `ProcessLimitReached` if every process stays busy.
   */
  take(launchKey: string, signal: AbortSignal): Promise<PoolSlot | undefined> {
    const free = signal.aborted ? undefined : this.tryTake(launchKey);
    if (free || signal.aborted) return Promise.resolve(free);
    return new Promise((resolve, reject) => {
      const leave = (settle: () => void) => (): void => {
        this.#waiting.delete(serve);
        clearTimeout(timer);
        signal.removeEventListener("abort", cancel);
        settle();
      };
      const serve = leave(() => resolve(this.tryTake(launchKey)));
      const cancel = leave(() => resolve(undefined));
      const timer = setTimeout(leave(() => reject(limitReached(this.#limits))), this.#limits.waitMs);
      signal.addEventListener("abort", cancel);
      this.#waiting.add(serve);
      this.#makeRoom();
    });
  }

  /** From now on, a process with any other launch key ends as soon as it has no call. */
  retain(launchKeys: ReadonlySet<string>): void {
    this.#retained = launchKeys;
    for (const [place, { launchKey }] of this.#resting) if (!launchKeys.has(launchKey)) this.#end(place);
  }

  #rest(place: PoolSlot, rest: Rest): void {
    if (!this.#taken.has(place)) return;
    this.#resting.set(place, rest);
    if (this.#retained?.has(rest.launchKey) === false) this.#end(place);
    else this.#sweepBy(rest.until);
    this.#makeRoom();
  }

  #free(place: PoolSlot): void {
    if (!this.#taken.delete(place)) return;
    this.#resting.delete(place);
    this.#ending.delete(place);
    this.#waiting.values().next().value?.();
    if (this.#taken.size === 0) this.#stopSweep();
  }

  #end(place: PoolSlot): void {
    const { end } = this.#resting.get(place)!;
    this.#resting.delete(place);
    this.#ending.add(place);
    end();
  }

  #makeRoom(): void {
    while (this.#ending.size < this.#waiting.size && this.#resting.size > 0) {
      this.#end(this.#resting.keys().next().value!);
    }
  }

  /** One timer serves every place, so that a call sets none. */
  #sweepBy(at: number): void {
    if (at >= (this.#sweep?.at ?? Infinity)) return;
    this.#stopSweep();
    this.#sweep = { at, timer: setTimeout(() => this.#endIdle(), Math.ceil(at - performance.now())) };
  }

  #stopSweep(): void {
    clearTimeout(this.#sweep?.timer);
    this.#sweep = undefined;
  }

  #endIdle(): void {
    this.#sweep = undefined;
    for (const [place, { until }] of this.#resting) {
      if (until <= performance.now()) this.#end(place);
      else this.#sweepBy(until);
    }
  }
}

function limitReached({ maxProcesses, waitMs }: PoolLimits): ToubaError {
  const message = `Touba runs at most ${maxProcesses} handlers and servers, and all were busy for ${waitMs} ms`;
  return new ToubaError("ProcessLimitReached", message, { help: "nothing was sent, so make the call again later" });
}
