import { LSPErrorCodes, ResponseError, type WorkspaceEdit } from "vscode-languageserver/node";
import type { Name } from "../../core/compiler/symbol_index.ts";
import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import { filesNaming, type FoundSymbol, rangeOf, referencesTo } from "./symbols.ts";
import type { Workspace } from "./workspace.ts";

/** Returns the symbol, or throws if editing its name alone cannot rename it. */
export function renameable(found: FoundSymbol | undefined): FoundSymbol {
  if (!found) throw refusal("there is nothing here that the program names");
  const { source, line, column } = found.definition;
  if (/^module\s+$/.test(source.lines[line - 1]!.slice(0, column - 1))) {
    throw refusal("a module is named by its file's path: move the file, and edit its module line and its imports");
  }
  return found;
}

/** Renames a symbol everywhere. The edit is compiled first, and refused if it would break or change a program. */
export function rename(workspace: Workspace, { definition }: FoundSymbol, newName: string): WorkspaceEdit {
  if (!/^[A-Za-z_]\w*$/.test(newName)) throw refusal("a name holds only ASCII letters, digits and _");
  const files = filesNaming(workspace, definition);
  const before = files.flatMap((file) => workspace.analyse(file).diagnostics);
  const unread = before.find(({ code, excerpt }) => code === "SyntaxError" && excerpt?.text.includes(definition.text));
  if (unread) throw refusal(`fix the syntax first, or a use could be missed: ${describe(unread)}`);

  const uses = referencesTo(workspace, definition, files);
  const byFile = [...Map.groupBy(uses, ({ source }) => source.file)];
  const renamed = workspace.with(byFile.map(([file, names]) => [file, withNewName(names, newName)]));

  const known = new Set(before.map(lineAndCode));
  const added = files.flatMap((file) => renamed.analyse(file).diagnostics).find((each) =>
    !known.has(lineAndCode(each))
  );
  if (added) throw refusal(`after this rename, ${describe(added)}`);
  const leftOfIt = uses.filter((use) => isLeftOf(use, definition)).length;
  const moved = { ...definition, column: definition.column + leftOfIt * (newName.length - definition.length) };
  if (referencesTo(renamed, moved, files).length !== uses.length) {
    throw refusal(`${newName} already names something else here, and one would hide the other`);
  }

  const edits = (names: Name[]) => names.map((name) => ({ range: rangeOf(name), newText: newName }));
  return { changes: Object.fromEntries(byFile.map(([file, names]) => [workspace.uriOf(file), edits(names)])) };
}

/** The text of one file, where `names` are in order. */
function withNewName(names: Name[], newName: string): string {
  const lines = [...names[0]!.source.lines];
  for (const { line, column, length } of names.toReversed()) {
    const text = lines[line - 1]!;
    lines[line - 1] = text.slice(0, column - 1) + newName + text.slice(column - 1 + length);
  }
  return lines.join("\n");
}

function isLeftOf(a: Name, b: Name): boolean {
  return a.source.file === b.source.file && a.line === b.line && a.column < b.column;
}

function lineAndCode({ place, code }: Diagnostic): string {
  return `${place?.file}:${place?.line} ${code}`;
}

function describe({ place, message }: Diagnostic): string {
  return `${message} (${place?.file}:${place?.line})`;
}

function refusal(message: string): ResponseError {
  return new ResponseError(LSPErrorCodes.RequestFailed, message);
}
