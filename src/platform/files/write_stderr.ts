import { within } from "../../core/runtime/within.ts";
import { write } from "./write_stream.ts";

/** How much may wait for a reader that has fallen behind, in UTF-16 units. */
const MAX_PENDING = 1024 * 1024;
const FLUSH_TIMEOUT_MS = 1000;

let background: BackgroundLog | undefined;

/** Writes to stderr and ignores errors. A log that cannot be written, as on a full disk, must not stop the work. */
export function writeStderr(text: string): void {
  if (background) return background.add(text);
  try {
    write(Deno.stderr, text);
  } catch {
    // There is nowhere left to say so.
  }
}

/**
 * Makes `writeStderr` non-blocking, so that a server keeps working when nobody reads its log. Disposing gives pending
 * text a moment to be written. If it is, writes block again, so that an error which ends the process is not lost.
 */
export function detachStderr(): AsyncDisposable {
  const log = background ??= new BackgroundLog();
  return {
    async [Symbol.asyncDispose](): Promise<void> {
      if (await log.flush()) background = undefined;
    },
  };
}

class BackgroundLog {
  #pending = "";
  #lostLines = 0;
  #writing: Promise<void> | undefined;

  add(text: string): void {
    if (this.#pending.length > MAX_PENDING) this.#lostLines += linesIn(text);
    else this.#pending += text;
    this.#writing ??= this.#writePending();
  }

  /** Gives whether the log has caught up. */
  async flush(): Promise<boolean> {
    if (this.#writing) await within(FLUSH_TIMEOUT_MS, this.#writing);
    return this.#writing === undefined;
  }

  async #writePending(): Promise<void> {
    do {
      const [text, lost] = [this.#pending, this.#lostLines];
      [this.#pending, this.#lostLines] = ["", 0];
      const warning = lost > 0 ? `warning: ${lost} lines were dropped, since the log could not take them\n` : "";
      if (!await tryWrite(text + warning)) this.#lostLines += lost + linesIn(text);
    } while (this.#pending !== "");
    this.#writing = undefined;
  }
}

async function tryWrite(text: string): Promise<boolean> {
  const bytes = new TextEncoder().encode(text);
  try {
    for (let written = 0; written < bytes.length;) written += await Deno.stderr.write(bytes.subarray(written));
    return true;
  } catch {
    return false;
  }
}

function linesIn(text: string): number {
  return text.split("\n").length - 1;
}
