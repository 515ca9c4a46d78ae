import { MAX_TIMER_MS } from "./clock.ts";

/** The wall clock that a run's deadlines go by. A test of a workflow gives its own. */
export interface Time {
  now(): number;
  /** Rejects with the signal's reason as soon as it aborts. */
  sleep(ms: number, signal: AbortSignal): Promise<void>;
  /** A longer `wait` pauses the run, and holds no process. */
  maxInlineWaitMs: number;
}

/** The last instant that a `Date` can write with a four-digit year. */
export const END_OF_TIME = Date.UTC(9999, 11, 31);

export const REAL_TIME: Time = {
  now: () => Date.now(),
  sleep: (ms, signal) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const abort = (): void => {
        clearTimeout(timer);
        reject(signal.reason);
      };
      const timer = setTimeout(() => {
        signal.removeEventListener("abort", abort);
        resolve();
      }, Math.min(ms, MAX_TIMER_MS));
      signal.addEventListener("abort", abort, { once: true });
    }),
  maxInlineWaitMs: 5000,
};

/** A day in UTC, or an instant with its zone. One with no zone would mean something else on each machine. */
export function parseInstant(text: string): Date | undefined {
  const day = /^(\d{4}-\d\d-\d\d)(T.+(Z|[+-]\d\d:\d\d))?$/.exec(text)?.[1];
  // Date would read 31 February as a day of March.
  const isReal = day !== undefined && !Number.isNaN(Date.parse(text)) && new Date(day).toJSON().startsWith(day);
  return isReal ? new Date(text) : undefined;
}

let second = { start: 0, text: "" };

/** The present, as `toISOString` writes it. That is slow, and every event needs one, so it is asked once a second. */
export function timestamp(): string {
  const now = Date.now();
  const ms = now % 1000;
  if (now - ms !== second.start) second = { start: now - ms, text: new Date(now).toISOString().slice(0, -4) };
  return `${second.text}${String(ms).padStart(3, "0")}Z`;
}
