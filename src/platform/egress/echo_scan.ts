import { Buffer } from "node:buffer";
import { LeakGuard } from "../../core/authority/leaks/leak_guard.ts";
import { longRuns, textTable } from "../../core/authority/leaks/scan/long_runs.ts";
import { PartialSecrets } from "../../core/authority/leaks/scan/partial_secrets.ts";
import { discard } from "./discard.ts";
import { Refused } from "./refused.ts";

/** The secret values that no response may echo. Responses are scanned as Latin-1, one character per byte. */
export class EchoWatch {
  readonly partial: PartialSecrets;
  readonly #values: string[];
  readonly #guard: LeakGuard;
  readonly #isText: Uint8Array;
  readonly #leastLength: number;

  constructor(values: string[]) {
    // With a NUL between its characters, a value matches its UTF-16 encoding in either byte order.
    const formsOf = (value: string): string[] => [value, Buffer.from(value).toString("latin1"), [...value].join("\0")];
    const forms = [...new Set(values.flatMap(formsOf))];
    this.#values = values;
    this.#guard = new LeakGuard(forms.map((form) => ["", form]));
    this.#isText = textTable([...forms.join("")].map((character) => character.charCodeAt(0)));
    this.#leastLength = Math.max(1, Math.min(...forms.map((form) => form.trim().length)));
    this.partial = new PartialSecrets(forms);
  }

  including(value: string): EchoWatch {
    return this.#values.includes(value) ? this : new EchoWatch([...this.#values, value]);
  }

  /** A secret in any form lies within one long run of text. An archive or an image has few, and so is quick to scan. */
  check(bytes: Buffer): void {
    const runs = longRuns(bytes, [0, bytes.length], this.#isText, this.#leastLength);
    if (this.#guard.find(runs.map((run) => bytes.toString("latin1", ...run))) !== undefined) {
      throw new Refused("secret_in_response");
    }
  }
}

/** Scans one body across its chunks, and holds back only what may be the beginning of a secret. */
export class EchoScan {
  readonly #watch: EchoWatch;
  /** The end of the text so far, of which the last `#heldLength` characters are not released yet. */
  #recent: Buffer = Buffer.alloc(0);
  #heldLength = 0;

  constructor(watch: EchoWatch) {
    this.#watch = watch;
  }

  /** The bytes that may go on to the handler now. */
  push(chunk: Buffer, isLast: boolean): Buffer {
    const { partial } = this.#watch;
    const bytes = Buffer.concat([this.#recent, chunk]);
    this.#watch.check(bytes);
    const from = this.#recent.length - this.#heldLength;
    const tail = Math.max(0, bytes.length - partial.reach);
    const to = isLast ? bytes.length : Math.max(from, tail + partial.settledLength(bytes.toString("latin1", tail)));
    const released = this.#heldLength === 0 && to === bytes.length ? chunk : Buffer.from(bytes.subarray(from, to));
    this.#recent = Buffer.from(bytes.subarray(tail));
    this.#heldLength = bytes.length - to;
    discard(bytes);
    return released;
  }

  /** What was held back, once the body has ended without a secret. */
  finish(): Buffer {
    return this.#recent.subarray(this.#recent.length - this.#heldLength);
  }
}
