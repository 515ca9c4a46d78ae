import { NeedleIndex } from "./leak_scan/needle_index.ts";
import { type Needle, needlesOf } from "./leak_scan/needles.ts";

/** A shorter value is watched only as it is written: its encodings would turn up in innocent data. */
export const WELL_WATCHED_BYTES = 8;

const REDACTED = "[redacted-secret]";

/** Shorter strings are scanned together, since each scan has a fixed cost. No secret holds the NUL between them. */
const BATCH_LENGTH = 16 * 1024;

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** Recognises the values of secrets, plain or encoded, wherever they are in other data. */
export class LeakGuard {
  readonly #index: NeedleIndex | undefined;
  readonly #shortHandles = new Map<string, string>();
  readonly #shortValues: RegExp | undefined;
  /** No string shorter than this can hold a secret. */
  readonly #leastLength: number = Infinity;

  constructor(secrets: Iterable<[handle: string, value: string]>) {
    const needles: Needle[] = [];
    let leastBytes = Infinity;
    for (const [handle, value] of secrets) {
      if (value === "") continue;
      // A handler that trims a stray newline off its key still gives the key away.
      const secret = byteLength(value.trim()) >= WELL_WATCHED_BYTES ? value.trim() : value;
      const bytes = byteLength(secret);
      this.#leastLength = Math.min(this.#leastLength, secret.length);
      if (bytes >= WELL_WATCHED_BYTES) {
        needles.push(...needlesOf(handle, secret));
        leastBytes = Math.min(leastBytes, bytes);
      } else if (!this.#shortHandles.has(secret)) this.#shortHandles.set(secret, handle);
    }
    if (needles.length > 0) this.#index = new NeedleIndex(needles, leastBytes);
    const longestFirst = [...this.#shortHandles.keys()].sort((a, b) => b.length - a.length);
    if (longestFirst.length > 0) this.#shortValues = new RegExp(longestFirst.map(RegExp.escape).join("|"));
  }

  /** The handle of a secret held by any string, key or number of `value`. */
  find(value: unknown): string | undefined {
    if (this.#leastLength === Infinity) return undefined;
    let batch = "";
    for (const text of textsOf(value, this.#leastLength)) {
      if (batch.length + text.length > BATCH_LENGTH) {
        const handle = this.#findInText(batch);
        if (handle !== undefined) return handle;
        batch = "";
      }
      batch = batch === "" ? text : `${batch}\0${text}`;
    }
    return this.#findInText(batch);
  }

  /** `text` with each secret masked. For diagnostics only: a business value is refused, never edited. */
  redact(text: string): string {
    const shortValues = this.#shortValues;
    const pieces = this.#splitAtSecrets(text);
    return (shortValues ? pieces.flatMap((piece) => piece.split(shortValues)) : pieces).join(REDACTED);
  }

  #findInText(text: string): string | undefined {
    if (text === "") return undefined;
    const [sighting] = this.#index?.search(text, encoder.encode(text), 1) ?? [];
    return sighting?.handle ?? this.#shortHandles.get(this.#shortValues?.exec(text)?.[0] ?? "");
  }

  #splitAtSecrets(text: string): string[] {
    if (this.#index === undefined) return [text];
    const bytes = encoder.encode(text);
    const pieces: string[] = [];
    let from = 0;
    for (const { start, end } of this.#index.search(text, bytes, Infinity).sort((a, b) => a.start - b.start)) {
      if (start >= from) pieces.push(decoder.decode(bytes.subarray(from, start)));
      from = Math.max(from, end);
    }
    return from === 0 ? [text] : [...pieces, decoder.decode(bytes.subarray(from))];
  }
}

/** Every string, key and number of at least `leastLength` characters. No depth or cycle can stop the walk. */
function textsOf(root: unknown, leastLength: number): string[] {
  const texts: string[] = [];
  const containers = new Set<object>();
  function visit(value: unknown): void {
    if (typeof value === "object" && value !== null) return void containers.add(value);
    const text = typeof value === "number" || typeof value === "bigint" ? String(value) : value;
    if (typeof text === "string" && text.length >= leastLength) texts.push(text);
  }
  visit(root);
  for (const container of containers) {
    if (Array.isArray(container)) container.forEach(visit);
    else {
      for (const key of Object.keys(container)) {
        visit(key);
        visit((container as Record<string, unknown>)[key]);
      }
    }
  }
  return texts;
}

function byteLength(text: string): number {
  return encoder.encode(text).length;
}
