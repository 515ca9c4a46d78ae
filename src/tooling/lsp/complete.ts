import { type CompletionItem, CompletionItemKind, type Position } from "vscode-languageserver/node";
import { SymbolIndex } from "../../core/compiler/symbol_index.ts";
import type { Workspace } from "./workspace.ts";

/**
 * Made-up words that are near no real one. There is one of each case, since a name's case decides how its line parses.
 */
const PROBES = ["qzjxqzjxqzjx", "Qzjxqzjxqzjx"];

/** What a half-written line may need after the word for it to parse: `with na`, `case Sp`, `sum([x.ce`. */
const ENDINGS = ["", " as 0", ".x", " x", ")", "]", "])", "))", " as 0 }"];

/**
 * The words that fit at the cursor. A made-up word is inserted there and the file is compiled. The candidates that the
 * compiler considers for its "did you mean" are the completions, so the grammar and scopes are not modelled twice.
 */
export function complete(workspace: Workspace, file: string, { line, character }: Position): CompletionItem[] {
  const lines = (workspace.read(file) ?? "").split(/\r\n?|\n/);
  const written = lines[line];
  if (written === undefined) return [];
  const before = written.slice(0, wordStart(written, character));
  const after = written.slice(character).replace(/^\w+/, "");

  const itemsFor = (probe: string, ending: string): CompletionItem[] => {
    const index = new SymbolIndex(probe);
    workspace.with([[file, lines.with(line, before + probe + ending + after).join("\n")]]).analyse(file, index);
    const declared = declarationsByName(index);
    return [...index.candidates].map((label) => declared.get(label) ?? { label });
  };
  for (const ending of ENDINGS) {
    const items = PROBES.flatMap((probe) => itemsFor(probe, ending));
    if (items.length > 0) return [...new Map(items.map((item) => [item.label, item])).values()];
  }
  return [];
}

function wordStart(text: string, end: number): number {
  let start = end;
  while (/\w/.test(text[start - 1] ?? "")) start--;
  return start;
}

const KINDS: Record<string, CompletionItemKind> = {
  type: CompletionItemKind.Struct,
  enum: CompletionItemKind.Enum,
  define: CompletionItemKind.Constant,
  memory: CompletionItemKind.Value,
};

/** An item for each declaration of the program, which says what kind it is. */
function declarationsByName({ definitions }: SymbolIndex): Map<string, CompletionItem> {
  const items = new Map<string, CompletionItem>();
  for (const { text: label, source, line } of new Set(definitions.values())) {
    const [keyword] = source.lines[line - 1]!.match(/^\w+/) ?? [];
    if (keyword === undefined || keyword === "module") continue;
    items.set(label, { label, kind: KINDS[keyword] ?? CompletionItemKind.Function, detail: keyword });
  }
  return items;
}
