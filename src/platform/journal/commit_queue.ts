import type { ToubaError } from "../../core/errors/touba_error.ts";
import type { Durability } from "../../core/runtime/ports/journal.ts";
import { causeOf } from "./journal_error.ts";

const MAX_BACKOFF_MS = 50;
/** Longer than any of Touba's own commits holds the lock. */
const SLOW_LOCK_MS = 5000;

export interface Transaction {
  durability: Durability;
  work(): unknown;
  /**
   * Set when it records something that has already happened, so it is worth retrying until a full disk has room again.
   */
  isOwed?: boolean;
}

interface Queued extends Transaction, Omit<PromiseWithResolvers<unknown>, "promise"> {
  since: number;
}

/**
 * Commits the transactions of one turn of the event loop together, so that concurrent runs share one sync. While
 * another process holds the lock, or the disk is full, they wait here without blocking the thread.
 */
export class CommitQueue {
  /**
   * `lockMs` is how long a transaction waits for the lock. One with `isOwed` waits `owedMs`, for the lock or the disk.
   */
  readonly timeouts = { lockMs: 30_000, owedMs: 30_000 };
  /** How many runs are under way. A lone run has nobody to share a commit with, so it commits without waiting. */
  writers = 0;
  #queued: Queued[] = [];
  #flushing: Promise<void> | undefined;
  #failure: { error: ToubaError; since: number } | undefined;

  /** `commit` returns each transaction's own outcome, and throws if none was written. */
  constructor(private readonly commit: (batch: Transaction[]) => PromiseSettledResult<unknown>[]) {}

  /** Resolves once nothing is queued. `undefined` if that is so already. */
  get idle(): Promise<void> | undefined {
    return this.#flushing;
  }

  /** Why the last commit failed. Waiting briefly for the lock does not count. */
  get failure(): ToubaError | undefined {
    if (!this.#failure) return undefined;
    const { error, since } = this.#failure;
    return causeOf(error) === "locked" && performance.now() - since < SLOW_LOCK_MS ? undefined : error;
  }

  /** Queues a transaction. It is not committed until `flush` is called. */
  add({ durability, work, isOwed }: Transaction): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#queued.push({ durability, work, isOwed, resolve, reject, since: performance.now() });
    });
  }

  flush(): void {
    if (this.#queued.length > 0) this.#flushing ??= this.#flush();
  }

  async #flush(): Promise<void> {
    await (this.writers === 1 ? undefined : new Promise((resume) => setImmediate(resume)));
    for (let backoffMs = 1; !this.#tryCommit(); backoffMs = Math.min(backoffMs * 2, MAX_BACKOFF_MS)) {
      await new Promise((resume) => setTimeout(resume, backoffMs * (1 + Math.random())));
    }
    this.#flushing = undefined;
  }

  /** Gives whether the queue is now empty. */
  #tryCommit(): boolean {
    const batch = this.#queued.splice(0);
    try {
      for (const [index, outcome] of this.commit(batch).entries()) {
        if (outcome.status === "fulfilled") batch[index]!.resolve(outcome.value);
        else batch[index]!.reject(outcome.reason);
      }
      this.#failure = undefined;
    } catch (thrown) {
      const error = thrown as ToubaError;
      this.#failure = { error, since: this.#failure?.since ?? performance.now() };
      for (const queued of batch) {
        if (performance.now() - queued.since < this.#timeoutOf(queued, error)) this.#queued.push(queued);
        else queued.reject(error);
      }
    }
    return this.#queued.length === 0;
  }

  #timeoutOf({ isOwed }: Transaction, error: ToubaError): number {
    const cause = causeOf(error);
    if (isOwed && (cause === "locked" || cause === "disk")) return this.timeouts.owedMs;
    return cause === "locked" ? this.timeouts.lockMs : 0;
  }
}
