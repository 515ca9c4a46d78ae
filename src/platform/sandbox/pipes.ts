/** Receives a chunk of output. If it returns a promise, the next read waits for it. */
export type Take = (chunk: Uint8Array<ArrayBuffer>) => void | Promise<void>;

/** A child's three pipes. */
export class Pipes {
  readonly #stdin: WritableStreamDefaultWriter<Uint8Array>;
  readonly #readers: Record<"stdout" | "stderr", ReadableStreamDefaultReader<Uint8Array<ArrayBuffer>>>;
  readonly #encoder = new TextEncoder();
  #backlog = 0;

  constructor({ stdin, stdout, stderr }: Deno.ChildProcess) {
    this.#stdin = stdin.getWriter();
    this.#readers = { stdout: stdout.getReader(), stderr: stderr.getReader() };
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
    for (;;) {
      const chunk = (await this.#readers[pipe].read().catch(ignore))?.value;
      if (chunk === undefined) return;
      await take(chunk);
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
