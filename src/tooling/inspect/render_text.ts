import { printableLine } from "../../core/errors/printable.ts";
import { asPhrase, formatDuration, type InspectReport, type Phrase, type Table, type Timeline } from "./report.ts";

/** A longer cell shifts only its own line, instead of widening the whole column. */
const WIDEST_COLUMN = 56;

export function renderText({ kind, title, facts, warnings, timeline, tables }: InspectReport): string {
  const head = [`${kind} ${printableLine(title)}`, ...aligned(facts.map((fact) => fact.map(format)))];
  const shown = [warnings, timeline && timelineTable(timeline), ...tables].filter((table) => table !== undefined);
  return [head, ...shown.filter(({ rows }) => rows.length > 0).map(tableLines)].map((lines) => lines.join("\n"))
    .join("\n\n");
}

function timelineTable({ rows }: Timeline): Table {
  return {
    heading: "Timeline",
    columns: ["At", "Took", "What", "Details"],
    rows: rows.map(({ depth, caption, label, start, duration, details }) => [
      [formatDuration(start)],
      [duration === undefined ? "" : formatDuration(duration)],
      ["  ".repeat(depth) + (caption === undefined ? `· ${label.text}` : `${caption} ${label.text}`)],
      [details.map(marked).join(", ")],
    ]),
  };
}

function tableLines({ heading, columns, rows }: Table): string[] {
  const lines = rows.flatMap((cells) => {
    const height = Math.max(...cells.map((cell) => cell.length));
    return Array.from({ length: height }, (_, line) => cells.map((cell) => format(cell[line] ?? "")));
  });
  return [heading, ...aligned([columns.map((column) => column.toUpperCase()), ...lines])];
}

function aligned(lines: string[][]): string[] {
  const widths: number[] = [];
  for (const cells of lines) {
    cells.forEach((cell, at) => widths[at] = Math.max(widths[at] ?? 0, Math.min(cell.length, WIDEST_COLUMN)));
  }
  return lines.map((cells) => `  ${cells.map((cell, at) => cell.padEnd(widths[at]!)).join("  ")}`.trimEnd());
}

function format(item: string | Phrase): string {
  return printableLine(marked(asPhrase(item)));
}

function marked({ text, tone }: Phrase): string {
  return tone === "open" || tone === "refused" ? `! ${text}` : text;
}
