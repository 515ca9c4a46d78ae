import { ToubaError } from "../../core/errors/touba_error.ts";

export interface PoolLimits {
  /** The most processes and remote connections that live at a time, of all handlers and servers together. */
  maxProcesses: number;
  /** How long a call waits for a slot while every process is busy. */
  waitMs: number;
}

const DEFAULT_LIMITS: PoolLimits = { maxProcesses: 128, waitMs: 30_000 };
/** Keeps a very short `idleMs` from turning into a busy loop. */
const MIN_EXTENSION_MS = 1000;

/** Room for one process. It is held from the decision to start that process until the process is gone. */
export interface PoolSlot {
  /**
   * Marks the process as idle. The pool calls `end` after `idleMs`, or sooner if it needs the slot. If `isWanted` says
   * so at that time, the process gets another `idleMs`.
   */
  rest(idleMs: number, end: () => void, isWanted?: () => boolean): void;
  /** The process has a call again. */
  wake(): void;
  free(): void;
}

interface Rest {
  launchKey: string;
  idleMs: number;
  until: number;
  end(): void;
  isWanted?(): boolean;
}

/** Decides how many processes live, and when an idle one ends. Handlers and MCP servers share one pool. */
export class Pool {
  readonly #limits: PoolLimits;
  readonly #taken = new Set<PoolSlot>();
  /** The least recently used is first. */
  readonly #resting = new Map<PoolSlot, Rest>();
  /** The slots whose processes the pool has told to end, and which have not exited yet. */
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

  /** A slot, if one is free now. */
  tryTake(launchKey: string): PoolSlot | undefined {
    if (this.#taken.size >= this.#limits.maxProcesses) return undefined;
    const slot: PoolSlot = {
      rest: (idleMs, end, isWanted) =>
        this.#rest(slot, { launchKey, idleMs, until: performance.now() + idleMs, end, isWanted }),
      wake: () => void this.#resting.delete(slot),
      free: () => this.#free(slot),
    };
    this.#taken.add(slot);
    return slot;
  }

  /**
   * Waits in line for a slot, and ends the least recently used idle process to free one. Resolves to `undefined` if
   * `signal` aborts, and rejects with `ProcessLimitReached` if every process stays busy.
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
    for (const [slot, { launchKey }] of this.#resting) if (!launchKeys.has(launchKey)) this.#end(slot);
  }

  #rest(slot: PoolSlot, rest: Rest): void {
    if (!this.#taken.has(slot)) return;
    this.#resting.set(slot, rest);
    if (this.#retained?.has(rest.launchKey) === false) this.#end(slot);
    else this.#sweepBy(rest.until);
    this.#makeRoom();
  }

  #free(slot: PoolSlot): void {
    if (!this.#taken.delete(slot)) return;
    this.#resting.delete(slot);
    this.#ending.delete(slot);
    this.#waiting.values().next().value?.();
    if (this.#taken.size === 0) this.#stopSweep();
  }

  #end(slot: PoolSlot): void {
    const { end } = this.#resting.get(slot)!;
    this.#resting.delete(slot);
    this.#ending.add(slot);
    end();
  }

  #makeRoom(): void {
    while (this.#ending.size < this.#waiting.size && this.#resting.size > 0) {
      this.#end(this.#resting.keys().next().value!);
    }
  }

  /** One timer serves every slot, so that a call sets none. */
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
    const now = performance.now();
    for (const [slot, rest] of this.#resting) {
      if (rest.until <= now && rest.isWanted?.()) rest.until = now + Math.max(rest.idleMs, MIN_EXTENSION_MS);
      if (rest.until <= now) this.#end(slot);
      else this.#sweepBy(rest.until);
    }
  }
}

function limitReached({ maxProcesses, waitMs }: PoolLimits): ToubaError {
  const message = `Touba runs at most ${maxProcesses} handlers and servers, and all were busy for ${waitMs} ms`;
  return new ToubaError("ProcessLimitReached", message, { help: "nothing was sent, so make the call again later" });
}
