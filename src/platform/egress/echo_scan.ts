import { Buffer } from "node:buffer";
import { LeakGuard } from "../../core/authority/leaks/leak_guard.ts";
import { PartialSecrets } from "../../core/authority/leaks/scan/partial_secrets.ts";
import { Refused } from "./refused.ts";

/** The secret values that no response may echo. Responses are scanned as Latin-1, one character per byte. */
export class EchoWatch {
  readonly partial: PartialSecrets;
  readonly #values: string[];
  readonly #guard: LeakGuard;

  constructor(values: string[]) {
    // With a NUL between its characters, a value matches its UTF-16 encoding in either byte order.
    const formsOf = (value: string): string[] => [value, Buffer.from(value).toString("latin1"), [...value].join("\0")];
    const forms = [...new Set(values.flatMap(formsOf))];
    this.#values = values;
    this.#guard = new LeakGuard(forms.map((form) => ["", form]));
    this.partial = new PartialSecrets(forms);
  }

  including(value: string): EchoWatch {
    return this.#values.includes(value) ? this : new EchoWatch([...this.#values, value]);
  }

  check(text: string): void {
    if (this.#guard.find(text) !== undefined) throw new Refused("secret_in_response");
  }
}

/** Scans one body across its chunks, and holds back only what may be the beginning of a secret. */
export class EchoScan {
  readonly #watch: EchoWatch;
  /** The end of the text so far, of which the last `#heldLength` characters are not released yet. */
  #recent = "";
  #heldLength = 0;

  constructor(watch: EchoWatch) {
    this.#watch = watch;
  }

  /** The bytes that may go on to the handler now. */
  push(chunk: Buffer, isLast: boolean): Buffer {
    const text = this.#recent + chunk.toString("latin1");
    this.#watch.check(text);
    const from = this.#recent.length - this.#heldLength;
    const to = isLast ? text.length : Math.max(from, this.#watch.partial.settledLength(text));
    const isChunkAlone = this.#heldLength === 0 && to === text.length;
    this.#recent = text.slice(Math.max(0, text.length - this.#watch.partial.reach));
    this.#heldLength = text.length - to;
    return isChunkAlone ? chunk : Buffer.from(text.slice(from, to), "latin1");
  }

  /** What was held back, once the body has ended without a secret. */
  finish(): Buffer {
    return Buffer.from(this.#recent.slice(this.#recent.length - this.#heldLength), "latin1");
  }
}
