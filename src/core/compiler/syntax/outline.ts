import { counted } from "../../counted.ts";
import { MAX_NESTING } from "../../limits.ts";
import type { Report, SourceText, SplitSource } from "../report.ts";
import { Scanner, type Token } from "./scanner.ts";
import { TOO_DEEP } from "./slips.ts";

/** One line of code, with those that continue it inside brackets, and the block under it. */
export interface Line {
  tokens: Token[];
  indent: string;
  depth: number;
  children: Line[];
}

export interface Outline {
  source: SplitSource;
  /** Every line of code, in order. */
  lines: Line[];
  comments: Token[];
}

/** More than this cannot fit in an AIR, and reading on would only fill memory. */
const MAX_TOKENS = 2_000_000;

export const CLOSER_OF: ReadonlyMap<string, string> = new Map([["(", ")"], ["[", "]"], ["{", "}"]]);

/** Reads a file's shape from its indents and brackets alone, so that the parser can skip a bad line and go on. */
export function outline({ file, text }: SourceText, report: Report): Outline {
  const source = { file, lines: text.replace(/^\uFEFF/, "").split(/\r\n?|\n/) };
  const tokens: Token[] = [];
  const comments: Token[] = [];
  for (let line = 1; line <= source.lines.length; line++) {
    const scanner = new Scanner(source, line);
    for (let token = scanner.next(); token; token = scanner.next()) {
      if ((token.kind === "comment" ? comments : tokens).push(token) <= MAX_TOKENS) continue;
      const message = `a file holds at most ${MAX_TOKENS} words and signs`;
      report.abandon(token, "ProgramTooLarge", message, "split the program, or pass large data as an input");
    }
  }
  const lines = joinLines(tokens);
  checkIndents(nest(lines, report), report);
  return { source, lines, comments };
}

export function widthOf(indent: string): number {
  return indent.replaceAll("\t", "    ").length;
}

export function indentOf({ source, line, column }: Token): string {
  return source.lines[line - 1]!.slice(0, column - 1);
}

/** Joins the lines between a pair of brackets. An unclosed bracket joins none, or it would swallow the whole file. */
function joinLines(tokens: Token[]): Line[] {
  const closingLines = new Map<Token, number>();
  const open: Token[] = [];
  for (const token of tokens) {
    if (CLOSER_OF.has(token.text)) open.push(token);
    else if (open.length > 0 && token.text === CLOSER_OF.get(open.at(-1)!.text)) {
      const opener = open.pop()!;
      if (opener.line !== token.line) closingLines.set(opener, token.line);
    }
  }
  const lines: Line[] = [];
  let lastJoined = 0;
  for (const token of tokens) {
    if (token.line > lastJoined) lines.push({ tokens: [], indent: indentOf(token), depth: 0, children: [] });
    lines.at(-1)!.tokens.push(token);
    lastJoined = Math.max(lastJoined, closingLines.get(token) ?? token.line);
  }
  return lines;
}

/** Puts each line under the nearest one above it that is indented less, and returns the top-level lines. */
function nest(lines: Line[], report: Report): Line[] {
  const top: Line[] = [];
  const ancestors: Line[] = [];
  for (const line of lines) {
    const width = widthOf(line.indent);
    while (ancestors.length > 0 && widthOf(ancestors.at(-1)!.indent) >= width) ancestors.pop();
    line.depth = ancestors.length;
    if (line.depth > MAX_NESTING) report.abandon(line.tokens[0]!, ...TOO_DEEP);
    (ancestors.at(-1)?.children ?? top).push(line);
    ancestors.push(line);
  }
  return top;
}

function checkIndents(top: Line[], report: Report): void {
  // The file's indent is taken to be its most common one, so that an odd line is blamed even when it comes first.
  const steps = Map.groupBy(top.flatMap((line) => line.children), (line) => line.indent);
  const step = [...steps].sort(([, a], [, b]) => b.length - a.length)[0]?.[0] ?? "";

  const check = (siblings: Line[], wanted: string): void => {
    let above = wanted;
    for (const { indent, tokens, children } of siblings) {
      if (indent !== wanted && indent !== above) {
        const span = { ...tokens[0]!, column: 1, length: indent.length };
        const message = wanted === ""
          ? "this line is indented, and no line above it opens a block"
          : `mixed indentation: this line is indented by ${formatIndent(indent)}, and this file indents by ${
            formatIndent(step)
          }`;
        report.error(
          span,
          "SyntaxError",
          message,
          wanted ? `indent it by ${formatIndent(wanted)}` : "remove the indent",
        );
      }
      above = indent;
      check(children, indent + step);
    }
  };
  check(top, "");
}

function formatIndent(indent: string): string {
  const tabs = indent.replaceAll(" ", "").length;
  const spaces = indent.length - tabs;
  return [...tabs ? [counted(tabs, "tab")] : [], ...spaces ? [counted(spaces, "space")] : []].join(" and ");
}
