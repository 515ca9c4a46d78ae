import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { within } from "../../core/runtime/within.ts";
import type { Bound } from "../sandbox/plan_sandbox.ts";
import { HandlerProcess, type ProcessOutcome } from "./handler_process.ts";
import type { Pool, PoolSlot } from "./pool.ts";

/** The most processes that one group has at a time. Further calls wait their turn. */
export const MAX_PROCESSES = 32;

/** A process that nobody has needed for this long is ended. */
const IDLE_TIMEOUT_MS = 60_000;

/** A start that fails for lack of resources is retried while the group has other processes, or else this many times. */
const MAX_LONE_RETRIES = 20;
const RETRY_DELAY_MS = 100;

/**
 * Starting a process costs as much processor time as hundreds of quick calls. A group that serves this many calls
 * during one start is hardly short of processes, so it pauses before it starts another.
 */
const BUSY_CALLS = 50;
export const GROWTH_PAUSE_MS = 1000;

/**
 * A call's turn, or why it has none. Without `keep_alive`, a turn is only a slot in which to start a process later,
 * since such a handler may have side effects as soon as it starts.
 */
export type Turn = HandlerProcess | { kind: "room"; slot: PoolSlot } | ProcessOutcome;

const CANCELLED = { kind: "cancelled" } as const;

/**
 * The processes of one handler for one caller, whatever secrets each holds. Each serves one call at a time, and the
 * group grows only while calls are waiting.
 */
export class HandlerGroup {
  /** The binding of the latest call. Every call has the same launch key, but may come with a newer manifest. */
  #bound: Bound;
  readonly #pool: Pool;
  readonly #launchKey: string;
  readonly #keepsAlive: boolean;
  readonly #all = new Map<HandlerProcess, PoolSlot>();
  readonly #launching = new Set<Promise<unknown>>();
  readonly #waiting: ((turn: Turn) => void)[] = [];
  /** The most recently used is last. */
  #idle: HandlerProcess[] = [];
  /** A slot is held from the decision to start a process until that process is gone. */
  #slotsTaken = 0;
  #starting = 0;
  #turnsEnded = 0;
  /** Resolves when a slot is freed. That ends a pause in growth, so that a lost process is replaced at once. */
  #slotFreed = Promise.withResolvers<void>();
  /** The latest values that a call or a start has seen. */
  #secrets: Record<string, string> = {};
  #isClosed = false;
  /** Present while the group waits for a slot in a pool that is full. */
  #inLine: AbortController | undefined;

  constructor(bound: Bound, pool: Pool, launchKey: string) {
    this.#pool = pool;
    this.#launchKey = launchKey;
    const { handler } = bound.binding;
    this.#bound = bound;
    this.#keepsAlive = handler.kind === "process" && handler.keep_alive;
  }

  get identity(): string | undefined {
    return this.#bound.identity;
  }

  /** Whether it has no process and no call, and none of these launch keys can bring it one. */
  isSpent(launchKeys: ReadonlySet<string>): boolean {
    return !launchKeys.has(this.#launchKey) && this.#slotsTaken === 0 && this.#waiting.length === 0;
  }

  /** The first turn that is free: an idle process, a new one, or one that has just answered. */
  take(bound: Bound, secrets: Record<string, string>, signal: AbortSignal): Turn | Promise<Turn> {
    if (this.#isClosed || signal.aborted) return CANCELLED;
    this.#bound = bound;
    this.#secrets = secrets;
    for (let idle = this.#idle.pop(); idle; idle = this.#idle.pop()) {
      this.#all.get(idle)?.wake();
      if (idle.canServe(secrets)) return idle;
      idle.stop();
    }
    return new Promise((resolve) => {
      const leave = (): void => this.#waiting.splice(this.#waiting.indexOf(serve), 1)[0]!(CANCELLED);
      const serve = (turn: Turn): void => {
        signal.removeEventListener("abort", leave);
        if (this.#waiting.length === 0) this.#inLine?.abort();
        resolve(turn);
      };
      signal.addEventListener("abort", leave);
      this.#waiting.push(serve);
      this.#grow();
    });
  }

  /**
   * Gets a process for a turn that is only a slot, or whose process died or went stale while the gate wrote its record.
   * The gate has finished its checks by then, so the secrets and the code are checked again here after each wait.
   */
  async processFor(turn: Turn, signal: AbortSignal): Promise<HandlerProcess | ProcessOutcome> {
    for (;;) {
      if (!(turn instanceof HandlerProcess) && turn.kind !== "room") return turn;
      const process = turn instanceof HandlerProcess ? turn : await this.#start(turn.slot, () => !signal.aborted);
      if (!(process instanceof HandlerProcess)) return process;
      try {
        await this.#bound.checkCode?.(this.#bound.tool.ref);
        const secrets = this.#currentSecrets();
        // A handler without `keep_alive` may already have had side effects, so it is never started twice.
        if (!this.#keepsAlive || process.canServe(secrets)) return process;
        process.stop();
        turn = await this.take(this.#bound, secrets, signal);
      } catch (thrown) {
        process.stop();
        return { kind: "refused", error: asToubaError(thrown) };
      }
    }
  }

  /** Takes back a turn that was not used, or a process that has answered. */
  release(turn: Turn): void {
    this.#turnsEnded++;
    if (!(turn instanceof HandlerProcess)) {
      if (turn.kind === "room") this.#freeSlot(turn.slot);
    } else if (!this.#keepsAlive || !turn.isUsable) turn.stop();
    else if (this.#waiting.length === 0) {
      this.#idle.push(turn);
      this.#all.get(turn)?.rest(IDLE_TIMEOUT_MS, () => {
        this.#idle = this.#idle.filter((each) => each !== turn);
        turn.stop();
      });
    } else if (turn.canServe(this.#secrets)) this.#waiting.shift()!(turn);
    else turn.stop();
  }

  /** The secrets as they stand now. Throws if one may no longer be used. */
  #currentSecrets(): Record<string, string> {
    const { tool, secrets, identity } = this.#bound;
    const view = tool.secrets.length > 0 ? secrets.current() : undefined;
    return Object.fromEntries(tool.secrets.map((handle) => [handle, view!.resolve(handle, Date.now(), identity)]));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const serve of this.#waiting.splice(0)) serve(CANCELLED);
    await Promise.allSettled(this.#launching);
    for (const process of this.#all.keys()) process.stop();
    await Promise.all(this.#all.keys().map((process) => process.closed));
  }

  #freeSlot(slot: PoolSlot): void {
    slot.free();
    this.#slotsTaken--;
    this.#slotFreed.resolve();
    this.#slotFreed = Promise.withResolvers();
    this.#grow();
  }

  /** More starts at once than there are cores only slow each other, and quick calls are served before they finish. */
  #grow(): void {
    const atOnce = Math.max(2, navigator.hardwareConcurrency);
    while (this.#starting < Math.min(this.#waiting.length, atOnce) && this.#slotsTaken < MAX_PROCESSES) {
      const slot = this.#pool.tryTake(this.#launchKey);
      if (!slot) return void this.#waitForSlot();
      this.#use(slot);
    }
  }

  async #waitForSlot(): Promise<void> {
    if (this.#inLine) return;
    this.#inLine = new AbortController();
    try {
      const slot = await this.#pool.take(this.#launchKey, this.#inLine.signal);
      if (slot && this.#waiting.length > 0) this.#use(slot);
      else slot?.free();
    } catch (thrown) {
      // A group that has a process serves its calls in turn, however full the pool is.
      const refusal = { kind: "refused", error: asToubaError(thrown) } as const;
      if (this.#slotsTaken === 0) { for (const serve of this.#waiting.splice(0)) serve(refusal); }
    }
    this.#inLine = undefined;
    this.#grow();
  }

  #use(slot: PoolSlot): void {
    this.#slotsTaken++;
    if (this.#keepsAlive) void this.#startForWaiting(slot);
    else this.#waiting.shift()!({ kind: "room", slot });
  }

  async #startForWaiting(slot: PoolSlot): Promise<void> {
    this.#starting++;
    const turnsBefore = this.#turnsEnded;
    const started = await this.#start(slot, () => this.#waiting.length > 0);
    if (started instanceof HandlerProcess) this.release(started);
    else if (started !== CANCELLED) this.#waiting.shift()?.(started);
    if (this.#turnsEnded - turnsBefore > BUSY_CALLS) await within(GROWTH_PAUSE_MS, this.#slotFreed.promise);
    this.#starting--;
    this.#grow();
  }

  /** Starts a process in a slot that is already taken, and waits until it can be sent a call. */
  async #start(slot: PoolSlot, isWanted: () => boolean): Promise<HandlerProcess | ProcessOutcome> {
    for (let loneRetries = 0;;) {
      try {
        return await this.#launch(slot);
      } catch (thrown) {
        const error = asToubaError(thrown);
        const mayPass = "machine_fault" in error.facts && (this.#all.size > 0 || loneRetries++ < MAX_LONE_RETRIES);
        if (mayPass) await new Promise((resume) => setTimeout(resume, RETRY_DELAY_MS));
        if (mayPass && isWanted() && !this.#isClosed) continue;
        // Deferred, so that the caller gets this answer before the slot goes to the next call.
        setTimeout(() => this.#freeSlot(slot));
        return mayPass ? CANCELLED : { kind: "refused", error };
      }
    }
  }

  /** The call that it is for may have waited long, so the secrets are read again. */
  async #launch(slot: PoolSlot): Promise<HandlerProcess | ProcessOutcome> {
    if (this.#isClosed) return CANCELLED;
    const launching = HandlerProcess.start(this.#bound, this.#secrets = this.#currentSecrets());
    this.#launching.add(launching);
    const process = await launching.finally(() => this.#launching.delete(launching));
    this.#all.set(process, slot);
    process.closed.then(() => {
      this.#all.delete(process);
      this.#freeSlot(slot);
    });
    if (this.#isClosed) {
      process.stop();
      return CANCELLED;
    }
    return await process.started ?? process;
  }
}
