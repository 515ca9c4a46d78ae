import type { Hover, Position } from "vscode-languageserver/node";
import { BUILTINS, usagesOf } from "../../core/air/builtins.ts";
import { BUILTIN_RULES } from "../../core/compiler/check/operators.ts";
import { describe } from "../../core/compiler/check/types.ts";
import type { Name } from "../../core/compiler/symbol_index.ts";
import { isOneOf } from "../../core/compiler/wording.ts";
import { rangeOf, symbolAt } from "./symbols.ts";
import type { Workspace } from "./workspace.ts";

const MAX_LINES_SHOWN = 40;

export function hover(workspace: Workspace, file: string, position: Position): Hover | null {
  const found = symbolAt(workspace, file, position);
  if (!found) return builtinAt(workspace.read(file) ?? "", position);
  const { name, definition, index } = found;
  const type = index.types.get(definition);
  const lines = type === undefined ? writtenAs(definition) : [`${name.text} as ${describe(type)}`];
  return { contents: asCode(lines), range: rangeOf(name) };
}

/** A declaration's source, from its comment down to its body. For a field or a member, just its line. */
function writtenAs({ source: { lines }, line }: Name): string[] {
  const own = lines[line - 1]!;
  if (/^\s/.test(own)) return [own.trim()];
  let start = line - 1;
  while (lines[start - 1]?.startsWith("#")) start--;
  const below = lines.slice(line, line + MAX_LINES_SHOWN);
  const end = below.findIndex((text) => /^\S|^\s+do\b/.test(text));
  return [...lines.slice(start, line), ...end === -1 ? below : below.slice(0, end)];
}

function builtinAt(text: string, { line, character }: Position): Hover | null {
  const calls = (text.split(/\r\n?|\n/)[line] ?? "").matchAll(/\b\w+(?=\()/g);
  const name = calls.find(({ 0: word, index }) => index <= character && character <= index + word.length)?.[0] ?? "";
  if (!isOneOf(BUILTINS, name)) return null;
  return { contents: asCode([`# Works on ${BUILTIN_RULES[name].needs}.`, ...usagesOf(name)]) };
}

/** The code fence is longer than any run of backticks in the source, so that a description cannot close it. */
function asCode(lines: string[]): Hover["contents"] {
  const code = lines.join("\n").trimEnd();
  const longest = (code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return { kind: "markdown", value: `${fence}touba\n${code}\n${fence}` };
}
