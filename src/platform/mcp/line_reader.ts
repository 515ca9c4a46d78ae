import { END_LENGTH, idOfLongMessage, type RequestId } from "./protocol.ts";

const NEWLINE = 10;
/** A line this many times over the limit is assumed to be endless, and is reported without waiting for its id. */
const ENDLESS_FACTOR = 8;

/** Cuts a stream of JSON-RPC messages into lines, and holds no more than one line of `maxBytes`. */
export class LineReader {
  readonly #decoder = new TextDecoder();
  #partLine = "";
  #partBytes = 0;
  #skipped: { head: string; tail: string; isReported: boolean } | undefined;

  /** A line that is too long is skipped. `onTooLong` is called once for it, with its id if that can be told. */
  constructor(
    public maxBytes: number,
    private readonly onLine: (line: string) => void,
    private readonly onTooLong: (id: RequestId | undefined) => void,
  ) {}

  push(chunk: Uint8Array): void {
    for (let from = 0; from < chunk.length;) {
      const end = chunk.indexOf(NEWLINE, from);
      this.#add(chunk.subarray(from, end === -1 ? undefined : end), end !== -1);
      if (end === -1) return;
      from = end + 1;
    }
  }

  /** The last line needs no newline. */
  end(): void {
    if (this.#partBytes > 0) this.#add(new Uint8Array(), true);
  }

  #add(bytes: Uint8Array, endsLine: boolean): void {
    const length = this.#partBytes + bytes.length;
    const text = endsLine ? this.#decoder.decode(bytes) : this.#decoder.decode(bytes, { stream: true });
    const line = this.#partLine + text;
    const isTooLong = this.#skipped !== undefined || length > this.maxBytes;
    this.#partBytes = endsLine ? 0 : length;
    this.#partLine = endsLine || isTooLong ? "" : line;
    if (isTooLong) this.#skip(line, endsLine, length > ENDLESS_FACTOR * this.maxBytes);
    else if (endsLine) this.onLine(line);
  }

  #skip(text: string, endsLine: boolean, isEndless: boolean): void {
    const skipped = this.#skipped ?? { head: text.slice(0, END_LENGTH), tail: "", isReported: false };
    skipped.tail = (skipped.tail + text.slice(-END_LENGTH)).slice(-END_LENGTH);
    this.#skipped = endsLine ? undefined : skipped;
    const mayYetShowId = !endsLine && !isEndless && /^\s*\{/.test(skipped.head);
    if (skipped.isReported || mayYetShowId) return;
    skipped.isReported = true;
    this.onTooLong(endsLine ? idOfLongMessage(skipped.head, skipped.tail) : undefined);
  }
}
