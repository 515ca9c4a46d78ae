import { NeedleIndex, type Sighting } from "./scan/needle_index.ts";
import { type Needle, needlesOf } from "./scan/needles.ts";
import { OuterLayer } from "./scan/outer_layer.ts";

/** A shorter secret is searched for only literally, because its encodings would appear in innocent data by chance. */
export const WELL_WATCHED_BYTES = 8;

const REDACTED = "[redacted-secret]";

/**
 * Shorter strings are joined and scanned together, since each scan has a fixed cost. No secret holds the joining NUL.
 */
const MAX_BATCHED_LENGTH = 1024;

/** Recognises the values of secrets, plain or encoded, wherever they are in other data. */
export class LeakGuard {
  readonly #index: NeedleIndex | undefined;
  readonly #outerLayer: OuterLayer | undefined;
  readonly #shortHandles = new Map<string, string>();
  readonly #shortValues: RegExp | undefined;
  /** No string shorter than this can hold a secret. */
  readonly #leastLength: number = Infinity;

  /** It also recognises all that `shared` does, without indexing that again. */
  constructor(secrets: Iterable<[handle: string, value: string]>, private readonly shared?: LeakGuard) {
    const needles: Needle[] = [];
    for (const [handle, value] of secrets) {
      if (value === "") continue;
      // A handler that trims a stray newline off its key still gives the key away.
      const secret = isWellWatched(value.trim()) ? value.trim() : value;
      this.#leastLength = Math.min(this.#leastLength, secret.length);
      if (isWellWatched(secret)) needles.push(...needlesOf(handle, secret));
      else if (!this.#shortHandles.has(secret)) this.#shortHandles.set(secret, handle);
    }
    if (needles.length > 0) {
      this.#index = new NeedleIndex(needles);
      this.#outerLayer = new OuterLayer(
        this.#index,
        needles.filter(({ kind }) => kind === "plain").map(({ form }) => form),
      );
    }
    const longestFirst = [...this.#shortHandles.keys()].sort((a, b) => b.length - a.length);
    if (longestFirst.length > 0) this.#shortValues = new RegExp(longestFirst.map(RegExp.escape).join("|"));
  }

  /** The handle of a secret held by any string, key or number of `value`. */
  find(value: unknown): string | undefined {
    const known = this.shared?.find(value);
    if (known !== undefined || this.#leastLength === Infinity) return known;
    const texts = textsOf(value, this.#leastLength);
    const batch = texts.filter((text) => text.length <= MAX_BATCHED_LENGTH).join("\0");
    for (const text of [batch, ...texts.filter((text) => text.length > MAX_BATCHED_LENGTH)]) {
      const handle = this.#findInText(text);
      if (handle !== undefined) return handle;
    }
    return undefined;
  }

  /** `text` with each secret masked. For diagnostics only: a business value is refused, never edited. */
  redact(text: string): string {
    const shortValues = this.#shortValues;
    const pieces = this.#splitAtSecrets(this.shared?.redact(text) ?? text);
    return (shortValues ? pieces.flatMap((piece) => piece.split(shortValues)) : pieces).join(REDACTED);
  }

  #search(text: string, enough: number): Sighting[] {
    const found = this.#index?.search(text, enough) ?? [];
    return found.length >= enough || !this.#outerLayer ? found : found.concat(this.#outerLayer.search(text, enough));
  }

  #findInText(text: string): string | undefined {
    if (text === "") return undefined;
    const [sighting] = this.#search(text, 1);
    return sighting?.handle ?? this.#shortHandles.get(this.#shortValues?.exec(text)?.[0] ?? "");
  }

  #splitAtSecrets(text: string): string[] {
    const pieces: string[] = [];
    let from = 0;
    for (const { start, end } of this.#search(text, Infinity).sort((a, b) => a.start - b.start)) {
      if (start >= from) pieces.push(text.slice(from, start));
      from = Math.max(from, end);
    }
    return [...pieces, text.slice(from)];
  }
}

/** Collects every string, key and number of at least `leastLength` characters. Deep nesting and cycles are safe. */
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

export function isWellWatched(secret: string): boolean {
  return new TextEncoder().encode(secret).length >= WELL_WATCHED_BYTES;
}
