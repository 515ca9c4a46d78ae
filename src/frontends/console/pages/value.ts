/** Values that a model, a tool or a stranger wrote, laid out so that a reader sees all that is in them. */

import { html } from "hono/html";
import { formatSize } from "../../../core/authority/rules/headline.ts";
import { isObject } from "../../../core/json/is_object.ts";
import { isLongInteger } from "../../../core/json/long_integer.ts";
import { difference } from "./difference.ts";
import { marked } from "./hidden.ts";
import { counted, folded, type Html } from "./parts.ts";

/** A text that would otherwise pass for another value, or whose ends would not show. */
const NEEDS_QUOTES = /^(|true|false|null|[-+]?[\d.]+(e[-+]?\d+)?)$|^\s|\s$/i;

const NAME_OF_CODE = /(code|content|script|sql|query|command|pattern|diff|patch|source|path)s?$/i;
const LINE_OF_CODE = /^(\t| {2}).*\S|[;{}]\r?$/m;

/** Deeper than this, columns leave no room on a phone. */
const MAX_DEPTH = 4;

/** Anything longer is folded, so that it does not bury the arguments beside it. */
const MAX_OPEN_LENGTH = 2000;
const MAX_OPEN_LINES = 30;

/** The limit for a value that is only displayed. What is to be approved is never truncated. */
const MAX_WHOLE_LENGTH = 20_000;
const EXCERPT_LENGTH = 2000;

export function value(given: unknown, depth = 0, name = ""): Html {
  if (typeof given === "string") {
    const isLong = given.length > MAX_OPEN_LENGTH || lineCount(given) > MAX_OPEN_LINES;
    return isLong ? folded(sizeOf(given), text(given, name)) : text(given, name);
  }
  const entries = Array.isArray(given) || (isObject(given) && !isLongInteger(given)) ? Object.entries(given) : [];
  if (entries.length === 0) return html`<code class="literal">${JSON.stringify(given)}</code>`;
  const whole = depth >= MAX_DEPTH
    ? json(given)
    : Array.isArray(given)
    ? items(given, depth, name)
    : fields(entries, depth);
  const written = JSON.stringify(given);
  const isLong = written.length > MAX_OPEN_LENGTH && depth > 0 &&
    (entries.length > MAX_OPEN_LINES || depth >= MAX_DEPTH);
  return isLong ? folded(`${counted(entries.length, "item")}, ${bytesOf(written)}`, whole) : whole;
}

export function text(given: string, name: string): Html {
  const hasLines = given.includes("\n");
  const isCode = NAME_OF_CODE.test(name) || (hasLines && LINE_OF_CODE.test(given.slice(0, MAX_OPEN_LENGTH)));
  // A block's frame shows where it starts and ends.
  const styles = [
    "text",
    isCode && "code",
    hasLines && "lines",
    !(isCode && hasLines) && NEEDS_QUOTES.test(given) && "quoted",
  ];
  return html`<span class="${styles.filter(Boolean).join(" ")}">${marked(given)}</span>`;
}

export function sizeOf(given: string): string {
  return `${bytesOf(given)}, ${counted(lineCount(given), "line")}`;
}

function bytesOf(given: string): string {
  return formatSize(new TextEncoder().encode(given).length);
}

function lineCount(given: string): number {
  return given.replace(/\n$/, "").split("\n").length;
}

function items(given: unknown[], depth: number, name: string): Html {
  return html`<ol class="items">${given.map((item) => html`<li>${value(item, depth + 1, name)}</li>`)}</ol>`;
}

/** Two texts with names such as `oldText` and `newText` are shown as one difference. */
function fields(entries: [string, unknown][], depth: number): Html {
  const texts = new Map(entries.filter((entry): entry is [string, string] => typeof entry[1] === "string"));
  const pairs = new Map(
    [...texts.keys()].filter((name) => name.startsWith("old"))
      .map((name) => [name, `new${name.slice(3)}`] as const).filter(([, other]) => texts.has(other)),
  );
  const paired = new Set<string>(pairs.values());
  function field([name, item]: [string, unknown]): Html {
    const other = pairs.get(name);
    return html`
      <div>
        <dt>${marked((other ? `${name} → ${other}` : name).replaceAll("\n", "\\n"))}</dt>
        <dd>${other ? difference(texts.get(name)!, texts.get(other)!).view : value(item, depth + 1, name)}</dd>
      </div>
    `;
  }
  return html`<dl class="fields">${entries.filter(([name]) => !paired.has(name)).map(field)}</dl>`;
}

export function excerpt(given: unknown): Html {
  const written = JSON.stringify(given) ?? "";
  if (written.length <= MAX_WHOLE_LENGTH) return value(given);
  return html`
    ${value(written.slice(0, EXCERPT_LENGTH))}
    <p class="muted">The start of ${counted(
      written.length,
      "character",
    )}. <code>touba runs show --values</code> has all.</p>
  `;
}

export function json(given: unknown): Html {
  return html`<code class="json">${marked(JSON.stringify(given, null, 2))}</code>`;
}
