import { escapeAt, skipLineBreak } from "./escapes.ts";
import { matchEnd } from "./match_end.ts";
import type { Needle } from "./needles.ts";

/** A secret in a text, by its offsets in the text's UTF-8 bytes. */
export interface Sighting {
  handle: string;
  start: number;
  end: number;
}

/** A place in a needle that a clue in the text may correspond to. */
interface Anchor {
  needle: Needle;
  offset: number;
}

const GRAM = 4;
const LONGEST_HEAD = 32;
const NO_PREVIOUS_UNIT = 0;

/**
 * Finds many needles at once without reading most of the text, which is what keeps up with `JSON.parse`.
 *
 * Every needle is indexed by its first few units, its head. If the head is written literally, then sampling four
 * bytes at a stride a little under its length must land inside it. If not, it holds an escape or a line break, and
 * those are found natively. Either clue only says where to try `matchEnd`, which decides.
 */
export class NeedleIndex {
  readonly #stride: number;
  readonly #isKnownGram = new Uint8Array(1 << 16);
  readonly #byGram = new Map<number, Anchor[]>();
  readonly #byPair = new Map<number, Anchor[]>();
  readonly #interruptions = ["%", "\\", "\r", "\n"];

  /** `shortest` is the least number of bytes that any of the needles takes in a text. */
  constructor(needles: readonly Needle[], shortest: number) {
    const headLength = Math.min(shortest, LONGEST_HEAD);
    this.#stride = headLength - GRAM + 1;
    for (const needle of needles) {
      const head = new Uint8Array(needle.units).subarray(0, headLength);
      const view = new DataView(head.buffer);
      for (let offset = 0; offset < head.length; offset++) {
        file(this.#byPair, pairKey(head[offset - 1] ?? NO_PREVIOUS_UNIT, head[offset]!), { needle, offset });
        if (offset + GRAM > head.length) continue;
        const key = gramKey(view, offset);
        this.#isKnownGram[key] = 1;
        file(this.#byGram, key, { needle, offset });
      }
      if (head.includes(0x20) && !this.#interruptions.includes("+")) this.#interruptions.push("+");
    }
  }

  /** Up to `most` sightings in `text`, whose UTF-8 form is `bytes`, in no order. */
  search(text: string, bytes: Uint8Array, most: number): Sighting[] {
    const found: Sighting[] = [];
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let at = this.#nextGram(view, 0); at >= 0; at = this.#nextGram(view, at + this.#stride)) {
      tryAnchors(this.#byGram.get(gramKey(view, at)), bytes, at, found);
      if (found.length >= most) return found;
    }
    for (const character of this.#interruptions) {
      // A string is searched many times faster than bytes are, and in ASCII their offsets agree.
      const byte = character.charCodeAt(0);
      const next = text.length === bytes.length
        ? (from: number): number => text.indexOf(character, from)
        : (from: number): number => bytes.indexOf(byte, from);
      for (let at = text.includes(character) ? next(0) : -1; at >= 0; at = next(at + 1)) {
        this.#tryInterruption(bytes, at, found);
        if (found.length >= most) return found;
      }
    }
    return found;
  }

  #nextGram(view: DataView, from: number): number {
    const [isKnownGram, stride, last] = [this.#isKnownGram, this.#stride, view.byteLength - GRAM];
    for (let at = from; at <= last; at += stride) {
      if (isKnownGram[gramKey(view, at)] === 1) return at;
    }
    return -1;
  }

  /** Tries the needles whose first escape or line break could be the one at `at`. */
  #tryInterruption(bytes: Uint8Array, at: number, found: Sighting[]): void {
    const previous = at > 0 ? bytes[at - 1]! : NO_PREVIOUS_UNIT;
    const escape = escapeAt(bytes, at);
    if (escape !== undefined) {
      tryAnchors(this.#byPair.get(pairKey(NO_PREVIOUS_UNIT, escape.unit)), bytes, at, found);
      tryAnchors(this.#byPair.get(pairKey(previous, escape.unit)), bytes, at, found);
      if (escape.unit > 0x0d) return;
    }
    const nextLine = skipLineBreak(bytes, at);
    if (nextLine === at || nextLine >= bytes.length) return;
    tryAnchors(this.#byPair.get(pairKey(previous, bytes[nextLine]!)), bytes, at, found);
    const escaped = escapeAt(bytes, nextLine);
    if (escaped !== undefined) tryAnchors(this.#byPair.get(pairKey(previous, escaped.unit)), bytes, at, found);
  }
}

function tryAnchors(anchors: Anchor[] | undefined, bytes: Uint8Array, at: number, found: Sighting[]): void {
  if (anchors === undefined) return;
  for (const { needle, offset } of anchors) {
    const start = at - offset;
    // What comes before a clue is literal, so one byte rules out nearly every anchor.
    if (start < 0 || (offset > 0 && (bytes[start]! | 0x20) !== (needle.units[0]! | 0x20))) continue;
    const end = matchEnd(needle, bytes, start);
    if (end !== undefined) found.push({ handle: needle.handle, start, end });
  }
}

/** Keys ignore the bit that tells capitals apart, since hex comes in either case. */
function gramKey(view: DataView, at: number): number {
  return Math.imul(view.getInt32(at, true) | 0x20202020, 0x9e3779b1) >>> 16;
}

function pairKey(previous: number, unit: number): number {
  return (previous === NO_PREVIOUS_UNIT ? 0 : previous | 0x20) << 8 | (unit | 0x20) & 0xff;
}

function file(anchors: Map<number, Anchor[]>, key: number, anchor: Anchor): void {
  anchors.get(key)?.push(anchor) ?? anchors.set(key, [anchor]);
}
