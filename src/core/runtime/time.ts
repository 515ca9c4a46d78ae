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

/**
 * Parses a day, taken as UTC, or a time with its zone. A time with no zone is refused, since machines would disagree.
 */
export function parseInstant(text: string): Date | undefined {
  const day = /^(\d{4}-\d\d-\d\d)(T.+(Z|[+-]\d\d:\d\d))?$/.exec(text)?.[1];
  // Date would read 31 February as a day of March.
  const isReal = day !== undefined && !Number.isNaN(Date.parse(text)) && new Date(day).toJSON().startsWith(day);
  return isReal ? new Date(text) : undefined;
}

let second = { start: 0, text: "" };

/**
 * The current time in ISO format. Every event needs one and `toISOString` is slow, so each second's prefix is cached.
 */
export function timestamp(): string {
  const now = Date.now();
  const ms = now % 1000;
  if (now - ms !== second.start) second = { start: now - ms, text: new Date(now).toISOString().slice(0, -4) };
  return `${second.text}${String(ms).padStart(3, "0")}Z`;
}
