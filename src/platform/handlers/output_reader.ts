import { FRAME } from "../../../sdk/frames.ts";

export interface OutputListener {
  started?(): void;
  ready?(): void;
  response(bytes: Uint8Array): void;
  /** `undefined` for a report too long to keep. */
  fault?(bytes: Uint8Array | undefined): void;
  /** The supervisor saw Deno refuse a connection to this host. */
  refused?(host: string): void;
  /** Whatever else a handler that answers in frames prints. */
  noise?: (bytes: Uint8Array) => void;
  /** A response has passed the limit. */
  overflow(): void;
  /** The unframed output has passed the limit, and it is not yet known whether it is a response or only logging. */
  plainOverflow?(): void;
}

const MAX_REPORT_BYTES = 4096;
const NEWLINE = 10;
const NOISE = "";

/** Bytes gathered up to a limit, and joined once. */
class Gathered {
  readonly #limit: number;
  #pieces: Uint8Array[] = [];
  #size = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get isOver(): boolean {
    return this.#size > this.#limit;
  }

  add(piece: Uint8Array): void {
    this.#size += piece.length;
    if (!this.isOver) this.#pieces.push(piece);
  }

  /** Empties it. Gives `undefined` if the limit was passed. */
  take(): Uint8Array | undefined {
    const whole = this.isOver ? undefined : this.#joined();
    this.#pieces = [];
    this.#size = 0;
    return whole;
  }

  #joined(): Uint8Array {
    if (this.#pieces.length === 1) return this.#pieces[0]!;
    const whole = new Uint8Array(this.#size);
    let offset = 0;
    for (const piece of this.#pieces) {
      whole.set(piece, offset);
      offset += piece.length;
    }
    return whole;
  }
}

/** Sorts a handler's stdout into frames and the rest, however the pipe cuts it, in bounded memory. */
export class OutputReader {
  readonly #marker: Uint8Array;
  readonly #listener: OutputListener;
  readonly #response: Gathered;
  readonly #report = new Gathered(MAX_REPORT_BYTES);
  /** All that is not a frame, until the handler shows that it answers in frames. */
  #plain: Gathered | undefined;
  /** How many bytes of the marker the current line has matched. */
  #matched = 0;
  /** The current line's kind, once it is known. */
  #kind: string | undefined;

  constructor(marker: string, limit: number, listener: OutputListener) {
    this.#marker = new TextEncoder().encode(marker);
    this.#listener = listener;
    this.#response = new Gathered(limit);
    // A response of exactly the limit may still end its line, and the supervisor's first frame leaves a newline too.
    this.#plain = new Gathered(limit + "\n\r\n".length);
  }

  push(chunk: Uint8Array): void {
    for (let at = 0; at < chunk.length;) {
      at = this.#kind === undefined ? this.#readHead(chunk, at) : this.#readText(chunk, at);
    }
  }

  /** At the end of the output: the response of a handler that uses no frames, or `undefined` if it is too large. */
  takePlain(): Uint8Array | undefined {
    this.#addPlain(this.#marker.subarray(0, this.#matched));
    return this.#plain ? this.#plain.take() : new Uint8Array();
  }

  #readHead(chunk: Uint8Array, at: number): number {
    if (this.#matched < this.#marker.length && chunk[at] === this.#marker[this.#matched]) {
      this.#matched++;
      return at + 1;
    }
    const isFrame = this.#matched === this.#marker.length;
    if (!isFrame && this.#matched > 0) this.#addPlain(this.#marker.subarray(0, this.#matched));
    this.#kind = isFrame ? String.fromCharCode(chunk[at]!) : NOISE;
    this.#matched = 0;
    return isFrame ? at + 1 : at;
  }

  #readText(chunk: Uint8Array, at: number): number {
    const newline = chunk.indexOf(NEWLINE, at);
    const end = newline < 0 ? chunk.length : newline;
    if (this.#kind === FRAME.part || this.#kind === FRAME.response) {
      this.#response.add(chunk.subarray(at, end));
      if (this.#response.isOver) this.#listener.overflow();
    } else if (this.#kind === FRAME.fault || this.#kind === FRAME.refused) this.#report.add(chunk.subarray(at, end));
    else if (this.#kind === NOISE) this.#addPlain(chunk.subarray(at, end + 1));
    if (newline >= 0) this.#endLine();
    return end + 1;
  }

  #addPlain(bytes: Uint8Array): void {
    if (!this.#plain) return this.#listener.noise?.(bytes);
    if (this.#plain.isOver) return;
    this.#plain.add(bytes);
    if (this.#plain.isOver) this.#listener.plainOverflow?.();
  }

  #endLine(): void {
    const kind = this.#kind;
    this.#kind = undefined;
    const report = kind === FRAME.fault || kind === FRAME.refused ? this.#report.take() : undefined;
    if (kind === FRAME.started) this.#listener.started?.();
    else if (kind === FRAME.fault) this.#listener.fault?.(report);
    else if (kind === FRAME.refused) this.#listener.refused?.(new TextDecoder().decode(report));
    else if (kind === FRAME.ready) {
      this.#listener.noise?.(this.#plain?.take() ?? new Uint8Array());
      this.#plain = undefined;
      this.#listener.ready?.();
    } else if (kind === FRAME.response) {
      const response = this.#response.take();
      if (response) this.#listener.response(response);
    }
  }
}
