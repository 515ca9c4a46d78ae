import { LineEncoder } from "../files/line_encoder.ts";

/** The calls that Deno's own streams make. They are not public, so look this over when the pinned Deno changes. */
interface Core {
  read(resource: number, buffer: Uint8Array): Promise<number>;
  writeAll(resource: number, bytes: Uint8Array): Promise<void>;
  tryClose(resource: number): void;
}

const core: Core = Reflect.get(Deno, Reflect.get(Deno, "internal")).core;

/** One buffer serves every read, so it copies what it keeps. If it gives a promise, the next read waits for that. */
export type Take = (chunk: Uint8Array) => void | Promise<void>;

const PIPE_BYTES = 64 * 1024;

/** A child's three pipes. It goes beneath their streams, which are public but take a sixth of a quick call. */
export class Pipes {
  readonly #resources: Record<"stdin" | "stdout" | "stderr", number>;
  /** The first is being written. */
  readonly #unwritten: string[] = [];
  readonly #encoder = new LineEncoder();
  #isInputEnded = false;

  /** Keep the child for as long as this, since Deno closes the pipe of a stream that is collected. */
  constructor({ stdin, stdout, stderr }: Deno.ChildProcess) {
    this.#resources = { stdin: resourceOf(stdin), stdout: resourceOf(stdout), stderr: resourceOf(stderr) };
  }

  /** How many writes wait for the child to read. */
  get backlog(): number {
    return this.#unwritten.length;
  }

  /** It never blocks or fails. A child may stop reading, and how it then ends is what counts. */
  write(text: string): void {
    if (!this.#isInputEnded && this.#unwritten.push(text) === 1) void this.#writeBacklog();
  }

  /** The child reads to the end of its input, once all that was written has gone through. */
  endInput(): void {
    this.#isInputEnded = true;
    if (this.backlog === 0) core.tryClose(this.#resources.stdin);
  }

  /** Resolves when the pipe has ended or is closed. */
  async drain(pipe: "stdout" | "stderr", take: Take): Promise<void> {
    const [resource, buffer] = [this.#resources[pipe], new Uint8Array(PIPE_BYTES)];
    for (;;) {
      let count: number;
      try {
        count = await core.read(resource, buffer);
      } catch {
        return;
      }
      if (count === 0) return;
      const pause = take(buffer.subarray(0, count));
      if (pause) await pause;
    }
  }

  /** Drops whatever is still unread or unwritten. */
  close(): void {
    this.#isInputEnded = true;
    for (const resource of Object.values(this.#resources)) core.tryClose(resource);
  }

  async #writeBacklog(): Promise<void> {
    try {
      for (; this.backlog > 0; this.#unwritten.shift()) {
        await core.writeAll(this.#resources.stdin, this.#encoder.encode(this.#unwritten[0]!));
      }
    } catch {
      this.#unwritten.length = 0;
    }
    if (this.#isInputEnded) core.tryClose(this.#resources.stdin);
  }
}

/** Deno has kept it in this way since 2.6 at least, which matters to a program that imports Touba under its own Deno. */
function resourceOf(stream: ReadableStream | WritableStream): number {
  const keys = Object.getOwnPropertySymbols(stream).filter((key) => key.description?.startsWith("[[resourceBacking"));
  return keys.map((key) => Reflect.get(stream, key)).find((backing) => backing).rid;
}
