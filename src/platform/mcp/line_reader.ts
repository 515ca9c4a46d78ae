const NEWLINE = 10;

/** Cuts a stream of bytes into lines, and holds no more than one line of `maxBytes`. */
export class LineReader {
  readonly #decoder = new TextDecoder();
  #partLine = "";
  #partBytes = 0;

  /** `onOverflow` is called once for a line that is too long, and the rest of that line is skipped. */
  constructor(
    public maxBytes: number,
    private readonly onLine: (line: string) => void,
    private readonly onOverflow: () => void,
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
    const wasTooLong = this.#partBytes > this.maxBytes;
    this.#partBytes += bytes.length;
    const isTooLong = this.#partBytes > this.maxBytes;
    const text = endsLine ? this.#decoder.decode(bytes) : this.#decoder.decode(bytes, { stream: true });
    const line = isTooLong ? "" : this.#partLine + text;
    this.#partLine = endsLine ? "" : line;
    if (endsLine) this.#partBytes = 0;
    if (isTooLong && !wasTooLong) this.onOverflow();
    if (endsLine && !isTooLong) this.onLine(line);
  }
}
