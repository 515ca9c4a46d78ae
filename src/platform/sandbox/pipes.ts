/** Receives a chunk of output. If it returns a promise, the next read waits for it. */
export type Take = (chunk: Uint8Array<ArrayBuffer>) => void | Promise<void>;

const PIPE_BYTES = 64 * 1024;

/** A child's three pipes. */
export class Pipes {
  readonly #stdin: WritableStreamDefaultWriter<Uint8Array>;
  readonly #readers: Record<"stdout" | "stderr", ReadableStreamBYOBReader>;
  readonly #encoder = new TextEncoder();
  #backlog = 0;

  constructor({ stdin, stdout, stderr }: Deno.ChildProcess) {
    this.#stdin = stdin.getWriter();
    this.#readers = { stdout: stdout.getReader({ mode: "byob" }), stderr: stderr.getReader({ mode: "byob" }) };
  }

  /** How many writes wait for the child to read. */
  get backlog(): number {
    return this.#backlog;
  }

  /** Never blocks or throws. If the child has stopped reading, its exit status is what reports the problem. */
  write(text: string): void {
    this.#backlog++;
    const settle = (): void => void this.#backlog--;
    this.#stdin.write(this.#encoder.encode(text)).then(settle, settle);
  }

  /** Closes the child's stdin once everything that was written has gone through. */
  endInput(): void {
    this.#stdin.close().catch(ignore);
  }

  /** Resolves when the pipe has ended or is closed. */
  async drain(pipe: "stdout" | "stderr", take: Take): Promise<void> {
    // A reader that brings no buffer of its own is given a new one of this size for every read.
    for (let buffer = new ArrayBuffer(PIPE_BYTES);;) {
      const read = await this.#readers[pipe].read(new Uint8Array(buffer)).catch(ignore);
      if (!read || read.done) return;
      buffer = read.value.buffer;
      await take(read.value.slice());
    }
  }

  /** Drops whatever is still unread or unwritten. */
  close(): void {
    this.#stdin.abort().catch(ignore);
    for (const reader of Object.values(this.#readers)) reader.cancel().catch(ignore);
  }
}

/** A pipe fails when the child has ended, which its exit status reports. */
function ignore(): undefined {}
