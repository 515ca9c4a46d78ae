import type { FetchLike } from "@modelcontextprotocol/client";
import { setTimeout as sleep } from "node:timers/promises";

const MAX_RETRIES = 5;
/** A server that asks for a longer wait is reported as busy at once. */
const MAX_WAIT_MS = 60_000;

/** Wraps `send` to wait as long as a 429 asks, and try again. That is safe, since the request was not processed. */
export function withRetryAfter(send: FetchLike): FetchLike {
  return async (url, init) => {
    for (let retries = 0;; retries++) {
      const response = await send(url, init);
      const waitMs = response.status === 429 ? waitOf(response.headers.get("retry-after") ?? "") : NaN;
      if (!(waitMs <= MAX_WAIT_MS) || retries === MAX_RETRIES) return response;
      await response.body?.cancel();
      await sleep(Math.max(0, waitMs), undefined, { signal: init?.signal ?? undefined });
    }
  };
}

/** The header holds seconds or a date. */
function waitOf(retryAfter: string): number {
  return /^\d+(\.\d+)?$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now();
}
