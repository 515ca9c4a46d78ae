import { escapeAt, percentEscapesOf, skipLineBreak } from "./escapes.ts";
import { matchEnd } from "./match_end.ts";
import type { Needle } from "./needles.ts";

/** A secret in a text. */
export interface Sighting {
  handle: string;
  start: number;
  end: number;
}

/** An offset in a needle that a clue in the text may match. A clue is a sampled trigram or an escape. */
interface Anchor {
  needle: Needle;
  offset: number;
  /** The needle's first character, without its case. */
  first: number;
}

/** No value of 8 bytes has fewer characters than this. */
const GRAM = 3;
const MAX_HEAD_LENGTH = 32;

/** Clues are compared without this bit, since hex comes in either case. */
const CASE = 0x20;
const CAPITAL_HEX_DIGITS = "ABCDEF";
const LINE_BREAKS = "\r\n";

/** Stands for the character before a needle, which can be anything. */
const ANY = -1;

/**
 * Searches for many needles at once while skipping most of the text, so that it keeps up with `JSON.parse`.
 *
 * Every needle is indexed by its first characters, called its head. If the head appears literally, then sampling three
 * characters at a stride a little under its length must land inside it. Otherwise it contains an escape or a line
 * break, and those are found with `indexOf`. Either clue only says where to try `matchEnd`, which decides.
 */
export class NeedleIndex {
  readonly #stride: number;
  readonly #isKnownGram = new Uint8Array(1 << 16);
  readonly #byGram = new Map<number, Anchor[]>();
  readonly #byPair = new Map<number, Anchor[]>();
  readonly #interruptions = new Set(["\\", ...LINE_BREAKS]);
  /** A URL can be mostly escapes, and few of them stand for a character of any head. */
  readonly #percentEscapes: RegExp;

  constructor(needles: readonly Needle[]) {
    const headLength = needles.reduce((least, { form }) => Math.min(least, form.length), MAX_HEAD_LENGTH);
    this.#stride = headLength - GRAM + 1;
    const heads = needles.map(({ form }) => form.slice(0, headLength)).join("");
    this.#percentEscapes = percentEscapesOf(heads + CAPITAL_HEX_DIGITS + LINE_BREAKS);
    for (const needle of needles) {
      const { form } = needle;
      if (form.includes(" ")) this.#interruptions.add("+");
      for (let offset = 0; offset < headLength; offset++) {
        const anchor = { needle, offset, first: form.charCodeAt(0) | CASE };
        const previous = offset === 0 ? ANY : form.charCodeAt(offset - 1);
        for (const code of new Set([form.charCodeAt(offset), form.codePointAt(offset)!])) {
          addAnchor(this.#byPair, pairKey(previous, code), anchor);
        }
        if (offset >= this.#stride) continue;
        const key = gramKey(form, offset);
        this.#isKnownGram[key] = 1;
        addAnchor(this.#byGram, key, anchor);
      }
    }
  }

  /** The sightings in `text`, in no order. The search ends early once it has `enough`. */
  search(text: string, enough: number): Sighting[] {
    const found: Sighting[] = [];
    for (let at = this.#nextGram(text, 0); at >= 0; at = this.#nextGram(text, at + this.#stride)) {
      tryAnchors(this.#byGram.get(gramKey(text, at)), text, at, found);
      if (found.length >= enough) return found;
    }
    for (let at = this.#nextPercentEscape(text, 0); at >= 0; at = this.#nextPercentEscape(text, at + 1)) {
      this.#tryInterruption(text, at, found);
      if (found.length >= enough) return found;
    }
    for (const character of this.#interruptions) {
      for (let at = text.indexOf(character); at >= 0; at = text.indexOf(character, at + 1)) {
        this.#tryInterruption(text, at, found);
        if (found.length >= enough) return found;
      }
    }
    return found;
  }

  #nextGram(text: string, from: number): number {
    const isKnownGram = this.#isKnownGram;
    const stride = this.#stride;
    for (let at = from; at <= text.length - GRAM; at += stride) {
      if (isKnownGram[gramKey(text, at)] === 1) return at;
    }
    return -1;
  }

  #nextPercentEscape(text: string, from: number): number {
    const pattern = this.#percentEscapes;
    // `indexOf` crosses ordinary text many times faster than a pattern does.
    const percent = pattern.lastIndex = text.indexOf("%", from);
    return percent >= 0 && pattern.test(text) ? pattern.lastIndex - "%XX".length : -1;
  }

  /** Tries the needles whose first escape or line break could be the one at `at`. */
  #tryInterruption(text: string, at: number, found: Sighting[]): void {
    const previous = at > 0 ? text.charCodeAt(at - 1) : ANY;
    const escape = escapeAt(text, at);
    if (escape !== undefined) {
      tryAnchors(this.#byPair.get(pairKey(ANY, escape.code)), text, at, found);
      tryAnchors(this.#byPair.get(pairKey(previous, escape.code)), text, at, found);
      if (escape.code > 0x0d) return;
    }
    const nextLine = skipLineBreak(text, at);
    if (nextLine === at || nextLine >= text.length) return;
    tryAnchors(this.#byPair.get(pairKey(previous, text.charCodeAt(nextLine))), text, at, found);
    const escaped = escapeAt(text, nextLine);
    if (escaped !== undefined) tryAnchors(this.#byPair.get(pairKey(previous, escaped.code)), text, at, found);
  }
}

function tryAnchors(anchors: Anchor[] | undefined, text: string, at: number, found: Sighting[]): void {
  if (anchors === undefined) return;
  for (const { needle, offset, first } of anchors) {
    const start = at - offset;
    // What comes before a clue is literal, so one character rules out nearly every anchor.
    if (start < 0 || (offset > 0 && (text.charCodeAt(start) | CASE) !== first)) continue;
    const end = matchEnd(needle, text, start);
    if (end !== undefined) found.push({ handle: needle.handle, start, end });
  }
}

/** A 16-bit hash of the three characters at `at`. */
function gramKey(text: string, at: number): number {
  const gram = text.charCodeAt(at) | text.charCodeAt(at + 1) << 8 | text.charCodeAt(at + 2) << 16;
  return Math.imul(gram | CASE * 0x010101, 0x9e3779b1) >>> 16;
}

function pairKey(previous: number, code: number): number {
  return ((previous | CASE) & 0xff) << 16 | (code | CASE) & 0xffff;
}

function addAnchor(anchors: Map<number, Anchor[]>, key: number, anchor: Anchor): void {
  const others = anchors.get(key);
  if (others) others.push(anchor);
  else anchors.set(key, [anchor]);
}
