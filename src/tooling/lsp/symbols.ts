import { dirname } from "node:path";
import type { Location, Position, Range } from "vscode-languageserver/node";
import type { Span } from "../../core/compiler/report.ts";
import { type Name, SymbolIndex } from "../../core/compiler/symbol_index.ts";
import type { Workspace } from "./workspace.ts";

export interface FoundSymbol {
  /** The name under the cursor. */
  name: Name;
  definition: Name;
  index: SymbolIndex;
}

export function rangeOf({ line, column, length }: Omit<Span, "source">): Range {
  return { start: { line: line - 1, character: column - 1 }, end: { line: line - 1, character: column - 1 + length } };
}

export function locationOf(workspace: Workspace, name: Name): Location {
  return { uri: workspace.uriOf(name.source.file), range: rangeOf(name) };
}

export function symbolAt(workspace: Workspace, file: string, { line, character }: Position): FoundSymbol | undefined {
  const index = new SymbolIndex();
  workspace.analyse(file, index);
  for (const [name, definition] of index.definitions) {
    const offset = character - (name.column - 1);
    if (name.source.file === file && name.line === line + 1 && offset >= 0 && offset <= name.length) {
      return { name, definition, index };
    }
  }
  return undefined;
}

/** Every file that may name a symbol. A module does not know its importers, so the folders are searched. */
export function filesNaming(workspace: Workspace, { source, text }: Name): string[] {
  return workspace.filesWith(text, workspace.uriOf(source.file).startsWith("file:") ? [dirname(source.file)] : []);
}

/**
 * Each place that names the symbol defined at `definition`, that place included, in order within each file. What
 * `files` import counts too: a `callable_by` that names another module is resolved only when compiled from that module.
 */
export function referencesTo(workspace: Workspace, definition: Span, files: string[]): Name[] {
  const byPlace = new Map<string, Name>();
  for (const file of files) {
    const index = new SymbolIndex();
    workspace.analyse(file, index);
    for (const [use, defined] of index.definitions) {
      if (isAt(defined, definition)) byPlace.set(`${use.line}:${use.column}:${use.source.file}`, use);
    }
  }
  return [...byPlace.values()].sort((a, b) => a.line - b.line || a.column - b.column);
}

/** Each compilation creates its own `Name` objects, so names from two compilations are compared by position. */
export function isAt(a: Span, b: Span): boolean {
  return a.source.file === b.source.file && a.line === b.line && a.column === b.column;
}
