/** Finds a secret under two encodings, by taking off the outer one and searching what is left. */
import { escapeAt } from "./escapes.ts";
import { longRuns, type Range, tableOf, textTable } from "./long_runs.ts";
import type { NeedleIndex, Sighting } from "./needle_index.ts";

interface Alphabet {
  /** By character code. Line breaks are in it, since an encoding may be wrapped. */
  has: Uint8Array;
  /** How many characters make a whole number of bytes, and so how many alignments there are. */
  group: number;
  charactersPerByte: number;
  zero: string;
  decode(text: string): Uint8Array;
}

/** Each alphabet is a subset of the one before it, so its runs are searched for only within that one's runs. */
const ALPHABETS: Alphabet[] = [{
  has: tableOf(/[\w+/\r\n-]/),
  group: 4,
  charactersPerByte: 4 / 3,
  zero: "A",
  decode: (text) => Uint8Array.fromBase64(text),
}, {
  has: tableOf(/[\da-f\r\n]/i),
  group: 2,
  charactersPerByte: 2,
  zero: "0",
  decode: (text) => Uint8Array.fromHex(text),
}];

/** These match an escaped escape character, or escaped indentation. Without one, a second layer can hide nothing. */
const DOUBLE_ESCAPES = [
  ["%", /%(?:2[5b]|5c|0a(?:\+| *%(?:20|09)))/i],
  ["\\", /\\(?:\\|u00(?:2[5b]|5c)|(?:n|u000a) *\\(?:t|u00(?:20|09)))/i],
] as const;

const utf8 = new TextDecoder();

export class OuterLayer {
  /** The bytes that can occur in a secret's encodings. Decoded noise, such as an image, has no long run of them. */
  readonly #isText: Uint8Array;
  readonly #leastLength: number;

  constructor(private readonly index: NeedleIndex, secrets: string[]) {
    this.#leastLength = secrets.reduce((least, { length }) => Math.min(least, length), Infinity);
    this.#isText = textTable(new TextEncoder().encode(secrets.join("")));
  }

  /** The sightings in `text`. One in Base64 or hex covers the whole run of that encoding. */
  search(text: string, enough: number): Sighting[] {
    const found: Sighting[] = [];
    // The indentation of a wrapped line does not end a run.
    const unindented = text.includes("\n") ? text.replace(/\n[ \t]+/g, ({ length }) => "\n".repeat(length)) : text;
    let runs: Range[] = [[0, text.length]];
    for (const alphabet of ALPHABETS) {
      const least = Math.floor(this.#leastLength * alphabet.charactersPerByte);
      runs = runs.flatMap((within) => longRuns(unindented, within, alphabet.has, least));
      // Decoding all the runs together is much cheaper than decoding each, and nearly always finds nothing.
      if (runs.length === 0 || this.#findEncoded(unindented, runs, alphabet) === undefined) continue;
      for (const [start, end] of runs) {
        const handle = this.#findEncoded(unindented, [[start, end]], alphabet);
        if (handle !== undefined && found.push({ handle, start, end }) >= enough) return found;
      }
    }
    for (const [lead, doubled] of DOUBLE_ESCAPES) {
      if (!text.includes(lead) || !(doubled.test(text) || unindented.includes(`\n${lead}`))) continue;
      // URL-encoded form data writes the spaces of an indentation as plus signs.
      const spaced = text.replace(/(?<=%0a)\++/gi, (signs) => " ".repeat(signs.length));
      const { plain, offsetOf } = unescape(spaced, lead);
      for (const { handle, start, end } of this.index.search(plain, enough)) {
        found.push({ handle, start: offsetOf(start), end: offsetOf(end) });
      }
    }
    return found;
  }

  #findEncoded(text: string, runs: Range[], { group, zero, decode }: Alphabet): string | undefined {
    const gap = zero.repeat(2 * group);
    const joined =
      runs.map((run) => text.slice(...run)).join(gap).replaceAll("\r", "").replaceAll("\n", "").replaceAll("-", "+")
        .replaceAll("_", "/") + gap;
    for (let shift = 0; shift < group; shift++) {
      const bytes = decode(joined.slice(shift, joined.length - (joined.length - shift) % group));
      const readable = longRuns(bytes, [0, bytes.length], this.#isText, this.#leastLength);
      const [sighting] = this.index.search(readable.map((run) => utf8.decode(bytes.subarray(...run))).join("\0"), 1);
      if (sighting) return sighting.handle;
    }
    return undefined;
  }
}

/** Decodes one level of the escapes that begin with `lead`. `offsetOf` maps an offset in the result back to `text`. */
function unescape(text: string, lead: string): { plain: string; offsetOf(offset: number): number } {
  let plain = "";
  let from = 0;
  /** After each escape, how long the result was and how much of `text` it had taken. */
  const [lengths, taken] = [[0], [0]];
  for (let at = text.indexOf(lead); at >= 0; at = text.indexOf(lead, Math.max(from, at + 1))) {
    const escape = escapeAt(text, at);
    if (escape === undefined || escape.code > 0x10ffff) continue;
    plain += text.slice(from, at) + String.fromCodePoint(escape.code);
    from = escape.end;
    lengths.push(plain.length);
    taken.push(from);
  }
  function offsetOf(offset: number): number {
    let [low, high] = [0, lengths.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (lengths[middle]! <= offset) low = middle;
      else high = middle;
    }
    return taken[low]! + offset - lengths[low]!;
  }
  return { plain: plain + text.slice(from), offsetOf };
}
