import { printable } from "../../core/errors/printable.ts";
import { writeStderr } from "./write_stderr.ts";

const ERASE_LINE = "\r\x1b[K";

/**
 * A status line that tells a person at a terminal what they are waiting for, and is erased afterwards. Logs get
 * nothing.
 */
export class Progress implements Disposable {
  #isShown = false;

  constructor(text?: string) {
    if (text !== undefined) this.show(text);
  }

  show(text: string): void {
    if (!Deno.stderr.isTerminal() || Deno.env.get("TERM") === "dumb") return;
    writeStderr(ERASE_LINE + printable(text));
    this.#isShown = true;
  }

  [Symbol.dispose](): void {
    if (this.#isShown) writeStderr(ERASE_LINE);
  }
}
