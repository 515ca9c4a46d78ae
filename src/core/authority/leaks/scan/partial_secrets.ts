import { NeedleIndex } from "./needle_index.ts";
import { type Needle, needlesOf } from "./needles.ts";

/**
 * A shorter head would often hold up innocent text. The cost is that about three characters of a secret can get out.
 */
const HEAD_LENGTH = 4;

/** How many characters an escape, or two stacked, can make of one. */
const MAX_EXPANSION = 12;

/** Finds where a stream's text may end in the middle of a secret, so that its reader can hold that part back. */
export class PartialSecrets {
  /** How many characters at the end of a text could belong to an unfinished secret. */
  readonly reach: number;
  readonly #heads: NeedleIndex;
  /** Matches what cannot occur inside any encoding of any of the secrets. */
  readonly #stop: RegExp;

  constructor(values: string[]) {
    const needles = values.flatMap((value) => needlesOf("", value.trim()))
      .filter(({ form }) => form.length >= HEAD_LENGTH);
    this.reach = MAX_EXPANSION * Math.max(0, ...needles.map(({ form }) => form.length));
    const inner = [...needles.map(({ form }) => form), ...values.flatMap((value) => escapedForms(value.trim()))];
    const stacked = inner.flatMap((form) => needlesOf("", form)).filter(({ kind }) => kind !== "plain");
    this.#heads = new NeedleIndex([...headsOf(needles, HEAD_LENGTH), ...headsOf(stacked, 2 * HEAD_LENGTH)]);
    const own = RegExp.escape([...new Set(values.join(""))].join(""));
    const blankLine = values.some((value) => /\n\r?\n/.test(value)) ? "" : "|\\n\\r?\\n";
    this.#stop = new RegExp(`[^\\w\\s+/=%\\\\\\-${own}]${blankLine}`);
  }

  /**
   * The length of the prefix of `text` that is safe to release, because no unfinished secret begins in it. Only the
   * first characters of each secret are compared. Comparing more would let the text's author guess a secret one
   * character at a time, by watching what is held back.
   */
  settledLength(text: string): number {
    const from = Math.max(0, text.length - this.reach);
    const tail = text.slice(from);
    const starts = this.#heads.search(tail, Infinity).map(({ start }) => start).sort((a, b) => a - b);
    return from + (starts.find((start) => !this.#stop.test(tail.slice(start))) ?? tail.length);
  }
}

function headsOf(needles: Needle[], length: number): Needle[] {
  return needles.filter(({ form }) => form.length >= length).map((each) => ({
    ...each,
    form: each.form.slice(0, length),
  }));
}

/** A secret's start as it is usually escaped, since an escape cannot be seen through a second encoding. */
function escapedForms(value: string): string[] {
  const start = value.slice(0, 2 * HEAD_LENGTH).toWellFormed();
  const hex = new TextEncoder().encode(start).toHex();
  const wholly = [hex.replace(/../g, "%$&"), hex.toUpperCase().replace(/../g, "%$&"), hex.replace(/../g, "\\u00$&")];
  return [encodeURIComponent(start), JSON.stringify(start).slice(1, -1).replaceAll("/", "\\/"), ...wholly];
}
