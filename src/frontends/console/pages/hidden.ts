/** Characters that show nothing, or change the order of their neighbours. */

import { html } from "hono/html";
import type { Content } from "./parts.ts";

const UNSEEN = String.raw`[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800]`;
const JOINING_LETTER = String
  .raw`[[\p{L}\p{M}]&&[\p{sc=Arabic}\p{sc=Devanagari}\p{sc=Bengali}\p{sc=Sinhala}\p{sc=Malayalam}]]`;

/** The cases where such a character is visible after all: line ends, emoji sequences, and how two letters join. */
const HARMLESS = [
  String.raw`[\t\n]|\r\n`,
  String.raw`(?<=\p{Extended_Pictographic})[\uFE0E\uFE0F]|(?<=[\d#*])\uFE0F\u20E3`,
  String.raw`(?<=\p{Extended_Pictographic}[\uFE0F\p{Emoji_Modifier}]?)\u200D\p{Extended_Pictographic}`,
  String.raw`(?<=${JOINING_LETTER})[\u200C\u200D]${JOINING_LETTER}`,
];

const HIDDEN = new RegExp(`((?=${UNSEEN})(?!${HARMLESS.join("|")})${UNSEEN})`, "gv");

/** Replaces each hidden character with a `<mark>` of its code. Text cannot imitate that, since it is an element. */
export function marked(text: string): Content {
  return text.split(HIDDEN).map((piece, index) => index % 2 === 0 ? piece : html`<mark>${codePoint(piece)}</mark>`);
}

/** The last step for every page, so that no name or label can hide anything either. */
export function withNothingHidden(page: string): string {
  return page.replace(HIDDEN, (character) => `[${codePoint(character)}]`);
}

function codePoint(character: string): string {
  return `U+${character.codePointAt(0)!.toString(16).toUpperCase().padStart(4, "0")}`;
}
