import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";
import { Report } from "../../src/core/compiler/report.ts";
import { compile } from "../../src/core/compiler/compile.ts";
import { SymbolIndex } from "../../src/core/compiler/symbol_index.ts";
import { outline } from "../../src/core/compiler/syntax/outline.ts";
import { TOUR } from "../compiler/support.ts";
import { REPOSITORY } from "../support/touba.ts";

await oniguruma.loadWASM(
  readFileSync(join(dirname(fileURLToPath(import.meta.resolve("vscode-oniguruma"))), "onig.wasm")),
);
const grammar = await new textmate.Registry({
  onigLib: Promise.resolve(oniguruma),
  loadGrammar: () => JSON.parse(Deno.readTextFileSync(join(REPOSITORY, "src/tooling/vscode/touba.tmLanguage.json"))),
}).loadGrammar("source.touba");

/** The innermost scope at a line and a column, which count from 1. */
function colour(text: string) {
  let state = textmate.INITIAL;
  const lines = text.split("\n").map((line) => {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
    state = ruleStack;
    return tokens;
  });
  return ({ line, column }) => lines[line - 1].find(({ endIndex }) => endIndex >= column).scopes.at(-1);
}

const BY_KIND = {
  comment: /^comment/,
  string: /^string/,
  template: /^string/,
  number: /^constant.numeric/,
  symbol: /^(keyword|punctuation|entity|support|variable)/,
};
const NAME = /^(variable|entity)/;
const WORD_OF_THE_LANGUAGE = /^(keyword|storage|support|constant)/;

/** Holds the grammar to the compiler: what that takes for a name is coloured as one, and any other word is not. */
function assertColoured(text: string, modules: Record<string, string> = {}) {
  const source = { file: "main.tb", text };
  const index = new SymbolIndex();
  assert.ok(compile(source, (name) => ({ file: name, text: modules[name] }), index).air, text);
  const names = [...index.definitions.keys()].filter((name) => name.source.file === source.file);
  const { lines, comments } = Report.collect((report) => outline(source, report)).result;
  const scopeAt = colour(text);
  const withHoles = (token) => [token, ...(token.parts ?? []).filter(Array.isArray).flat().flatMap(withHoles)];
  const tokens = [...lines.flatMap(({ tokens }) => tokens), ...comments].flatMap(withHoles);
  tokens.forEach((token, position) => {
    const { line, column, kind } = token;
    const isName = names.some((name) =>
      name.line === line && name.column <= column && column < name.column + name.length
    );
    const [before, after] = [tokens[position - 1]?.text, tokens[position + 1]?.text];
    // These are names that no declaration defines: a setting, a secret's handle, a payload or a built-in record's field.
    const mayBeEither = after === "as" || after === "." || before === "." || /^[A-Z_]+$/.test(token.text);
    const wanted = BY_KIND[kind] ?? (isName ? NAME : mayBeEither ? /^(?!source)/ : WORD_OF_THE_LANGUAGE);
    assert.match(scopeAt(token), wanted, `${token.text} is ${scopeAt(token)} in: ${text.split("\n")[line - 1]}`);
  });
}

Deno.test("the grammar colours every example of the language's manual as the compiler reads it", () => {
  const manual = Deno.readTextFileSync(join(REPOSITORY, "docs/reference/language.md"));
  const examples = [...manual.matchAll(/^```tb\n([^]*?)^```/gm)].map(([, text]) => text);
  const modules = Object.fromEntries(examples.map((text) => [text.match(/^module (.*)/m)![1], text]));
  assert.ok(examples.length >= 10);
  for (const text of [...examples, TOUR]) assertColoured(text, modules);
});

Deno.test("a name that is also a word of the language is coloured as a name", () => {
  assertColoured(`module m
enum Step
    wait
    stop
type Row
    min is Int min 0  # "a comment"
    default is Text default "# no comment"
function F
    takes text as Text, record as Row, next as Step
    gives Text
    do
        bind length as Int = length(text) + record.min
        give f"{{{copy record { min as length }.default}}} {f"{length}"}"
`);
});
