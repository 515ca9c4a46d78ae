import type { Diagnostic } from "../errors/diagnostic.ts";
import { Report, type SourceText } from "./report.ts";
import { CLOSER_OF, indentOf, type Line, type Outline, outline, widthOf } from "./syntax/outline.ts";
import { parseModule } from "./syntax/parse_module.ts";
import type { Token } from "./syntax/scanner.ts";

const INDENT = "    ";
const CLOSERS = new Set(CLOSER_OF.values());
const NO_SPACE_AFTER = new Set(["(", "[", ".", ".."]);
const NO_SPACE_BEFORE = new Set([")", "]", ",", ".", ".."]);

/** One line of output. */
interface Row {
  /** The source line that it comes from. */
  number: number;
  depth: number;
  text: string;
  /** The line of code that this row starts. Comments and continuation rows have none. */
  starts?: Line;
}

/**
 * Formats a file's indents, spaces and blank lines. It never adds, drops or reorders a token or a comment, and line
 * breaks stay where the author put them. For a file that does not parse, `text` is `undefined`.
 */
export function format(source: SourceText): { text: string | undefined; diagnostics: Diagnostic[] } {
  const { result, diagnostics } = Report.collect((report) => {
    const shape = outline(source, report);
    parseModule(shape, report);
    return report.hasErrors ? undefined : layOut(shape);
  });
  const newline = source.text.match(/\r?\n/)?.[0] ?? "\n";
  return { text: result?.map((line) => line + newline).join(""), diagnostics };
}

function layOut({ lines, comments }: Outline): string[] {
  const rows = withComments(lines.flatMap(rowsOf), comments);
  const parted = partedRows(rows);
  return rows.flatMap((row, index) => {
    const above = rows[index - 1];
    const hadGap = above && row.number > above.number + 1 && !(above.starts && row.depth > above.depth);
    const text = INDENT.repeat(row.depth) + row.text;
    return hadGap || parted.has(row) ? ["", text] : [text];
  });
}

/** A continuation is indented once for each earlier row that still has a bracket open. */
function rowsOf(line: Line): Row[] {
  const rows: Row[] = [];
  const openedAt: number[] = [];
  line.tokens.forEach((token, index) => {
    const before = line.tokens[index - 1];
    const closedDepth = CLOSERS.has(token.text) ? openedAt.pop() : undefined;
    if (!before) rows.push({ number: token.line, depth: line.depth, text: token.text, starts: line });
    else if (before.line === token.line) rows.at(-1)!.text += (areSpaced(before, token) ? " " : "") + token.text;
    else rows.push({ number: token.line, depth: closedDepth ?? openedAt.at(-1)! + 1, text: token.text });
    if (CLOSER_OF.has(token.text)) openedAt.push(rows.at(-1)!.depth);
  });
  return rows;
}

function areSpaced(left: Token, right: Token): boolean {
  if (left.text === "{" && right.text === "}") return false;
  // `1 .x` would read as a bad number without its space.
  if (left.kind === "number" && right.text === ".") return true;
  return !left.clings && !NO_SPACE_AFTER.has(left.text) && !NO_SPACE_BEFORE.has(right.text);
}

function withComments(code: Row[], comments: Token[]): Row[] {
  const rows: Row[] = [];
  /** The indent, as it was written, of each block that is open. */
  const widths: number[] = [];
  let next = 0;
  const takeCodeUpTo = (number: number): void => {
    for (; next < code.length && code[next]!.number <= number; next++) {
      const { starts } = code[next]!;
      if (starts) widths.splice(starts.depth, Infinity, widthOf(starts.indent));
      rows.push(code[next]!);
    }
  };
  for (const comment of comments) {
    takeCodeUpTo(comment.line);
    const text = comment.text.trimEnd();
    if (rows.at(-1)?.number === comment.line) rows.at(-1)!.text += `  ${text}`;
    else rows.push({ number: comment.line, depth: depthOf(comment, widths, code[next]), text });
  }
  takeCodeUpTo(Infinity);
  return rows;
}

/** A comment goes with the line below it, unless it is indented as the end of a block above. */
function depthOf(comment: Token, widths: number[], below: Row | undefined): number {
  if (below && !below.starts) return below.depth + (CLOSERS.has(below.text[0]!) ? 1 : 0);
  const width = widthOf(indentOf(comment));
  return Math.max(below?.depth ?? 0, widths.findLastIndex((each) => each <= width));
}

/**
 * The rows that need a blank line before them: each declaration, or the comment above it. Consecutive one-line
 * declarations of the same kind need none.
 */
function partedRows(rows: Row[]): Set<Row> {
  const parted = new Set<Row>();
  let above: Line | undefined;
  rows.forEach(({ starts }, index) => {
    if (starts?.depth !== 0) return;
    const huddles = above?.children.length === 0 && starts.children.length === 0 &&
      above.tokens[0]!.text === starts.tokens[0]!.text;
    let first = index;
    while (isCommentOn(rows[first]!, rows[first - 1])) first--;
    if (above && !huddles) parted.add(rows[first]!);
    above = starts;
  });
  return parted;
}

function isCommentOn(row: Row, above: Row | undefined): boolean {
  return above?.depth === 0 && above.text.startsWith("#") && above.number === row.number - 1;
}
