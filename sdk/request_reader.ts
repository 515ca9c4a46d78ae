import type { Platform } from "./platform.ts";

/** While requests follow closely, the handler's own timers and sockets still get a turn this often. */
const MAX_BLOCKING_MS = 50;

/** Reads requests from stdin, one to a line. */
export class RequestReader {
  readonly #platform: Platform;
  readonly #decoder = new TextDecoder();
  #unread = "";
  /** After a request, Touba soon sends either another or an empty line, so it is safe to block. */
  #expectsMore = false;
  #lastTurn = 0;

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  /** `undefined` at the end of stdin. */
  async next(): Promise<string | undefined> {
    for (let line = "";;) {
      const end = this.#unread.indexOf("\n");
      if (end < 0) {
        line += this.#unread;
        const bytes = await this.#read();
        if (bytes === null) return line || undefined;
        this.#unread = this.#decoder.decode(bytes, { stream: true });
        continue;
      }
      line += this.#unread.slice(0, end);
      this.#unread = this.#unread.slice(end + 1);
      this.#expectsMore = line !== "";
      if (this.#expectsMore) return line;
    }
  }

  async #read(): Promise<Uint8Array | null> {
    const { read, readBlocking } = this.#platform;
    if (this.#expectsMore && readBlocking && Date.now() - this.#lastTurn < MAX_BLOCKING_MS) return readBlocking();
    const bytes = await read();
    this.#lastTurn = Date.now();
    return bytes;
  }
}
