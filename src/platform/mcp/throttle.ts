const WINDOW_MS = 100;
const MAX_PAUSE_MS = 1000;
const MAX_MESSAGES = 500;
const MAX_BYTES = 4 * 1024 * 1024;

/** Slows the reading of a server that floods, so that its own writes wait and the other servers are still served. */
export class Throttle {
  #windowEnds = 0;
  #messages = 0;
  #bytes = 0;

  /** Counts output that no request was waiting for. */
  count(bytes: number): void {
    const now = performance.now();
    if (now > this.#windowEnds) [this.#windowEnds, this.#messages, this.#bytes] = [now + WINDOW_MS, 0, 0];
    this.#messages++;
    this.#bytes += bytes;
  }

  /** What to wait for before reading more, if anything. */
  pause(): Promise<void> | undefined {
    const windows = Math.max(this.#messages / MAX_MESSAGES, this.#bytes / MAX_BYTES);
    if (windows <= 1) return undefined;
    [this.#messages, this.#bytes] = [0, 0];
    return new Promise((resume) => setTimeout(resume, Math.min(windows * WINDOW_MS, MAX_PAUSE_MS)));
  }
}
