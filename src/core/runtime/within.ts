import { MAX_TIMER_MS } from "./clock.ts";

/**
 * Resolves to the result of `work`, or to `undefined` after `ms`. The work is not stopped, and the timer is cleared.
 */
export async function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  const { promise: elapsed, resolve } = Promise.withResolvers<undefined>();
  const timer = setTimeout(() => resolve(undefined), Math.min(ms, MAX_TIMER_MS));
  return await Promise.race([work, elapsed]).finally(() => clearTimeout(timer));
}
