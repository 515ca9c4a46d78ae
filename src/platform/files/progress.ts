import { printable } from "../../core/errors/printable.ts";
import { writeStderr } from "./write_stderr.ts";

/**
 * A status line that tells a person at a terminal what they are waiting for, and is erased afterwards. Logs get
 * nothing.
 */
export class Progress implements Disposable {
  #width = 0;

  constructor(text?: string) {
    if (text !== undefined) this.show(text);
  }

  /** Spaces erase the old text. An escape sequence would depend on `TERM`, which most commands may not read. */
  show(text: string): void {
    if (!Deno.stderr.isTerminal()) return;
    const line = printable(text);
    writeStderr(`\r${" ".repeat(this.#width)}\r${line}`);
    this.#width = line.length;
  }

  [Symbol.dispose](): void {
    if (this.#width > 0) this.show("");
  }
}
