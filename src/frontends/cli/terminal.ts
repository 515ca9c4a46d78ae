import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import { renderDiagnostic } from "../../core/errors/render.ts";
import { writeStderr } from "../../platform/files/write_stderr.ts";
import { write } from "../../platform/files/write_stream.ts";

export { write };

/** Writes a line to stdout, as it is. Text that a user or a tool chose goes through `printable` first. */
export function print(line: string): void {
  write(Deno.stdout, `${line}\n`);
}

/** Writes a line to stderr: progress, warnings and next steps, which a pipe must not receive. */
export function note(line: string): void {
  writeStderr(`${line}\n`);
}

export function report(diagnostics: readonly Diagnostic[]): void {
  const colour = Deno.stderr.isTerminal() && !Deno.noColor;
  if (diagnostics.length > 0) note(diagnostics.map((each) => renderDiagnostic(each, { colour })).join("\n\n"));
}

/** Lines whose columns line up. A table that is printed in parts passes the same `widths` for each, and they grow. */
export function table(rows: readonly (readonly string[])[], indent = "", widths: number[] = []): string {
  for (const row of rows) row.forEach((cell, column) => widths[column] = Math.max(widths[column] ?? 0, cell.length));
  return rows.map((row) => indent + row.map((cell, column) => cell.padEnd(widths[column]!)).join("  ").trimEnd())
    .join("\n");
}
