import { diffArrays } from "diff";
import { html } from "hono/html";
import { marked } from "./hidden.ts";
import { type Content, counted, folded, type Html } from "./parts.ts";

/** Past this, all of the old text is shown as removed, and all of the new as added. */
const MAX_EDITS = 1000;
const CONTEXT_LINES = 3;
const MAX_OPEN_LINES = 60;
const MAX_OPEN_LENGTH = 6000;

export interface Difference {
  /** Such as "+3 −1". */
  tally: string;
  view: Html;
}

/** Two texts, line by line. With `isAbridged`, the lines that are far from any change are only counted. */
export function difference(before: string, after: string, isAbridged = false): Difference {
  const [old, next] = [linesOf(before), linesOf(after)];
  const parts = diffArrays(old, next, { maxEditLength: MAX_EDITS }) ??
    [{ value: old, removed: true, added: false }, { value: next, removed: false, added: true }];
  const rows = parts.flatMap(({ value: lines, added, removed }, index): Html[] => {
    if (added) return lines.map((line) => html`<ins>${marked(line)}</ins>`);
    if (removed) return lines.map((line) => html`<del>${marked(line)}</del>`);
    const same = (line: string): Html => html`<span>${marked(line)}</span>`;
    const [from, to] = [
      index === 0 ? 0 : CONTEXT_LINES,
      lines.length - (index === parts.length - 1 ? 0 : CONTEXT_LINES),
    ];
    if (!isAbridged || to - from < 2) return lines.map(same);
    const gap = html`<span class="gap">${counted(to - from, "unchanged line")}</span>`;
    return [...lines.slice(0, from).map(same), gap, ...lines.slice(to).map(same)];
  });
  const count = (kind: "added" | "removed"): number =>
    parts.reduce((sum, part) => sum + (part[kind] ? part.value.length : 0), 0);
  const tally = `+${count("added")} −${count("removed")}`;
  const lines = html`<code class="difference">${rows}</code>`;
  const isLong = rows.length > MAX_OPEN_LINES || String(lines).length > MAX_OPEN_LENGTH;
  const summary = `${counted(count("added"), "line")} added, ${count("removed").toLocaleString("en")} removed`;
  return { tally, view: html`${isLong ? folded(summary, lines) : lines}${lineEnds(before, after)}` };
}

function linesOf(text: string): string[] {
  return text === "" ? [] : text.replace(/\r?\n$/, "").split(/\r?\n/);
}

/** Lines are compared without their ends, so a change of those is said in words. */
function lineEnds(before: string, after: string): Content {
  const styleOf = (text: string): string =>
    [text.includes("\r\n") && "CRLF", /(?<!\r)\n/.test(text) && "LF"].filter(Boolean).join(" and ");
  const [from, to] = [styleOf(before), styleOf(after)];
  const notes = [
    from && to && from !== to && `Line ends change from ${from} to ${to}.`,
    before && after && before.endsWith("\n") !== after.endsWith("\n") &&
    `The last line ${after.endsWith("\n") ? "gains" : "loses"} its line end.`,
  ].filter(Boolean);
  return notes.length > 0 && html`<p class="muted small">${notes.join(" ")}</p>`;
}
