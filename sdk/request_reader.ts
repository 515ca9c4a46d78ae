import type { Platform } from "./platform.ts";

/** Reads requests from stdin, one to a line. */
export class RequestReader {
  readonly #platform: Platform;
  readonly #decoder = new TextDecoder();
  #unread = "";

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  /** `undefined` at the end of stdin. */
  async next(): Promise<string | undefined> {
    for (let line = "";;) {
      const end = this.#unread.indexOf("\n");
      if (end < 0) {
        line += this.#unread;
        const bytes = await this.#platform.read();
        if (bytes === null) return line || undefined;
        this.#unread = this.#decoder.decode(bytes, { stream: true });
        continue;
      }
      line += this.#unread.slice(0, end);
      this.#unread = this.#unread.slice(end + 1);
      if (line !== "") return line;
    }
  }
}
