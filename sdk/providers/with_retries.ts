import type { CommonOptions } from "./options.ts";
import { ToubaProviderError } from "./provider_error.ts";
import { ServiceError } from "./service_error.ts";

const FIRST_WAIT_MS = 500;
const MAX_WAIT_MS = 60_000;

/** Asking a model changes nothing, so it is safe to ask again after a transient failure. */
export async function withRetries<T>(
  attempt: (signal: AbortSignal) => Promise<T>,
  { timeoutMs, maxRetries = 2 }: CommonOptions,
  stop: AbortSignal,
): Promise<T> {
  for (let retries = 0;; retries++) {
    try {
      return await withTimeout(attempt, timeoutMs, stop);
    } catch (error) {
      if (!(error instanceof ServiceError && error.isTransient) || error.isMalformedCall) throw error;
      const { message, waitMs = backoff(retries) } = error;
      if (waitMs > MAX_WAIT_MS) {
        throw new ToubaProviderError(`${message}, and it asks for a wait of ${Math.ceil(waitMs / 1000)} s`);
      }
      if (retries === maxRetries) throw error;
      await sleep(waitMs, stop);
    }
  }
}

async function withTimeout<T>(
  attempt: (signal: AbortSignal) => Promise<T>,
  timeoutMs: number | undefined,
  stop: AbortSignal,
): Promise<T> {
  stop.throwIfAborted();
  const deadline = new AbortController();
  const timer = timeoutMs === undefined ? undefined : setTimeout(() => deadline.abort(), timeoutMs);
  try {
    return await attempt(AbortSignal.any([stop, deadline.signal]));
  } catch (thrown) {
    stop.throwIfAborted();
    if (!deadline.signal.aborted) throw thrown;
    throw ServiceError.transient(`the model's service gave no reply within ${timeoutMs} ms`);
  } finally {
    clearTimeout(timer);
  }
}

/** Exponential backoff, with jitter so that parallel agents do not retry at the same moment. */
function backoff(retries: number): number {
  return Math.min(FIRST_WAIT_MS * 2 ** retries, MAX_WAIT_MS) * (1 - Math.random() / 4);
}

/** Ends early on `signal`, which the next attempt then reports. */
function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(wake, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", wake);
    function wake(): void {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    }
  });
}
