import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { within } from "../../core/runtime/within.ts";
import type { Bound } from "../sandbox/plan_fence.ts";
import { type Ending, HandlerProcess } from "./handler_process.ts";

/** The most processes that one binding has at a time. Further calls wait their turn. */
export const MAX_PROCESSES = 32;

/** A process that nobody has needed for this long is ended. */
const IDLE_TIMEOUT_MS = 60_000;

/** A start that the machine had no room for is tried again: while other processes live, or else this many times. */
const MAX_LONE_RETRIES = 20;
const RETRY_DELAY_MS = 100;

/**
 * A start takes as much of the processor as hundreds of quick calls do. A pool that serves this many calls while one
 * start lasts is hardly short of processes, so it pauses before the next.
 */
const BUSY_CALLS = 50;
export const GROWTH_PAUSE_MS = 1000;

/**
 * A call's turn, or why it has none. Without `keep_alive` a turn is only room to start a process, since such a handler
 * may act as it starts.
 */
export type Turn = HandlerProcess | { kind: "room" } | Ending;

const CANCELLED = { kind: "cancelled" } as const;

/** The processes of one binding, whatever secrets each holds. It grows only while calls are waiting. */
export class Pool {
  readonly #bound: Bound;
  readonly #keepsAlive: boolean;
  readonly #all = new Set<HandlerProcess>();
  readonly #launching = new Set<Promise<unknown>>();
  readonly #waiting: ((turn: Turn) => void)[] = [];
  /** The most recently used is last. */
  #idle: { process: HandlerProcess; since: number }[] = [];
  /** Each is held from the decision to start a process until that process is gone. */
  #placesTaken = 0;
  #starting = 0;
  #turnsEnded = 0;
  /** Ends a pause in growth, since a process that is gone is replaced at once. */
  #placeFreed = Promise.withResolvers<void>();
  /** The latest values that a call or a start has seen. */
  #secrets: Record<string, string> = {};
  #isClosed = false;
  #sweep: ReturnType<typeof setTimeout> | undefined;

  constructor(bound: Bound) {
    const { handler } = bound.binding;
    this.#bound = bound;
    this.#keepsAlive = handler.kind === "process" && handler.keep_alive;
  }

  /** The first turn that is free: an idle process, a new one, or one that has just answered. */
  take(secrets: Record<string, string>, signal: AbortSignal): Turn | Promise<Turn> {
    if (this.#isClosed || signal.aborted) return CANCELLED;
    this.#secrets = secrets;
    for (let idle = this.#idle.pop(); idle; idle = this.#idle.pop()) {
      if (idle.process.canServe(secrets)) return idle.process;
      idle.process.stop();
    }
    return new Promise((resolve) => {
      const leave = (): void => this.#waiting.splice(this.#waiting.indexOf(serve), 1)[0]!(CANCELLED);
      const serve = (turn: Turn): void => {
        signal.removeEventListener("abort", leave);
        resolve(turn);
      };
      signal.addEventListener("abort", leave);
      this.#waiting.push(serve);
      this.#grow();
    });
  }

  /**
   * Makes a process of a turn that is only room, or whose process died or went stale while the gate wrote its record.
   * The gate has had its last look by then, so the secrets and the code are checked here after each wait.
   */
  async processFor(turn: Turn, signal: AbortSignal): Promise<HandlerProcess | Ending> {
    for (;;) {
      if (!(turn instanceof HandlerProcess) && turn.kind !== "room") return turn;
      const process = turn instanceof HandlerProcess ? turn : await this.#start(() => !signal.aborted);
      if (!(process instanceof HandlerProcess)) return process;
      try {
        await this.#bound.checkCode?.(this.#bound.tool.ref);
        const secrets = this.#currentSecrets();
        // One without `keep_alive` may have acted already, so it is never started twice.
        if (!this.#keepsAlive || process.canServe(secrets)) return process;
        process.stop();
        turn = await this.take(secrets, signal);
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
      if (turn.kind === "room") this.#freePlace();
    } else if (!this.#keepsAlive || !turn.isUsable) turn.stop();
    else if (this.#waiting.length === 0) {
      this.#idle.push({ process: turn, since: performance.now() });
      this.#sweep ??= setTimeout(() => this.#endIdle(), IDLE_TIMEOUT_MS);
    } else if (turn.canServe(this.#secrets)) this.#waiting.shift()!(turn);
    else turn.stop();
  }

  /** The secrets as they stand now. Throws if one may no longer be used. */
  #currentSecrets(): Record<string, string> {
    const { tool, secrets } = this.#bound;
    const view = tool.secrets.length > 0 ? secrets.current() : undefined;
    return Object.fromEntries(tool.secrets.map((handle) => [handle, view!.resolve(handle, Date.now())]));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const serve of this.#waiting.splice(0)) serve(CANCELLED);
    await Promise.allSettled(this.#launching);
    for (const process of this.#all) process.stop();
    await Promise.all([...this.#all].map((process) => process.closed));
    clearTimeout(this.#sweep);
  }

  #endIdle(): void {
    for (const { process, since } of this.#idle) if (performance.now() - since >= IDLE_TIMEOUT_MS) process.stop();
    this.#idle = this.#idle.filter(({ process }) => process.isUsable);
    this.#sweep = this.#idle.length > 0 ? setTimeout(() => this.#endIdle(), IDLE_TIMEOUT_MS) : undefined;
  }

  #freePlace(): void {
    this.#placesTaken--;
    this.#placeFreed.resolve();
    this.#placeFreed = Promise.withResolvers();
    this.#grow();
  }

  /** More starts at once than there are cores only slow each other, and quick calls are served before they finish. */
  #grow(): void {
    const atOnce = Math.max(2, navigator.hardwareConcurrency);
    while (this.#starting < Math.min(this.#waiting.length, atOnce) && this.#placesTaken < MAX_PROCESSES) {
      this.#placesTaken++;
      if (this.#keepsAlive) void this.#startForWaiting();
      else this.#waiting.shift()!({ kind: "room" });
    }
  }

  async #startForWaiting(): Promise<void> {
    this.#starting++;
    const turnsBefore = this.#turnsEnded;
    const started = await this.#start(() => this.#waiting.length > 0);
    if (started instanceof HandlerProcess) this.release(started);
    else if (started !== CANCELLED) this.#waiting.shift()?.(started);
    if (this.#turnsEnded - turnsBefore > BUSY_CALLS) await within(GROWTH_PAUSE_MS, this.#placeFreed.promise);
    this.#starting--;
    this.#grow();
  }

  /** Starts a process in a place that is already taken, and waits until it can be sent a call. */
  async #start(isWanted: () => boolean): Promise<HandlerProcess | Ending> {
    for (let loneRetries = 0;;) {
      try {
        return await this.#launch();
      } catch (thrown) {
        const error = asToubaError(thrown);
        const mayPass = "machine_fault" in error.facts && (this.#all.size > 0 || loneRetries++ < MAX_LONE_RETRIES);
        if (mayPass) await new Promise((resume) => setTimeout(resume, RETRY_DELAY_MS));
        if (mayPass && isWanted() && !this.#isClosed) continue;
        // Whoever asked gets this answer before the place goes to the next call.
        setTimeout(() => this.#freePlace());
        return mayPass ? CANCELLED : { kind: "refused", error };
      }
    }
  }

  /** The call that it is for may have waited long, so the secrets are read again. */
  async #launch(): Promise<HandlerProcess | Ending> {
    if (this.#isClosed) return CANCELLED;
    const launching = HandlerProcess.start(this.#bound, this.#secrets = this.#currentSecrets());
    this.#launching.add(launching);
    const process = await launching.finally(() => this.#launching.delete(launching));
    this.#all.add(process);
    process.closed.then(() => {
      this.#all.delete(process);
      this.#freePlace();
    });
    if (this.#isClosed) {
      process.stop();
      return CANCELLED;
    }
    return await process.started ?? process;
  }
}
