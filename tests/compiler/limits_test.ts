import assert from "node:assert/strict";
import { airOf, codesOf, inFunction } from "./support.ts";

const times = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, index) => line(index));
const wrapped = (open: string, inner: string, close: string, count: number) =>
  open.repeat(count) + inner + close.repeat(count);
const nestedIfs = (count: number) =>
  [...times(count, (depth) => `${"    ".repeat(depth)}if n > 0`), `${"    ".repeat(count)}give 1`, "give 0"].join("\n");

Deno.test("long sequences are not nesting", () => {
  airOf(inFunction(`give n${" + 1".repeat(20_000)}`));
  airOf(inFunction(`${times(5000, (index) => `if n == ${index}\n    give 1\n`).join("else ")}give 0`));
  assert.deepEqual(codesOf(inFunction(`give n${".x".repeat(20_000)}`)), ["UnknownExpressionField"]);
});

Deno.test("a chain of imports may be longer than the stack is deep", () => {
  const source = (index: number) =>
    `module m${index}\n${index < 12_000 ? `import memory M${index + 1} from m${index + 1}` : ""}\nmemory M${index}`;
  const modules = Object.fromEntries(times(12_001, source).map((text, index) => [`m${index}`, text]));
  assert.equal(airOf(source(0), modules).declarations.length, 12_001);
});

Deno.test("nesting up to the limit gives an AIR that loads", () => {
  airOf(inFunction(nestedIfs(126)));
  airOf(inFunction(`give ${wrapped("(1 + ", "1", ")", 126)}`));
  airOf(`module m\ntool T\n    gives ${"List of ".repeat(128)}Int`);
});

Deno.test("nesting past the limit is refused, in whatever form", () => {
  const expressions = [
    wrapped("(", "1", ")", 127),
    wrapped("[", "", "]", 20_000),
    wrapped("some(", "1", ")", 20_000),
    wrapped('f"{', '""', '}"', 20_000),
    wrapped("copy ", "n", " {}", 20_000),
    wrapped("record T { f as ", "1", "}", 20_000),
    wrapped("not ", "true", "", 20_000),
    wrapped("-", "n", "", 20_000),
    wrapped("true or true and 1 == 1 + 2 * (", "1", ")", 100),
    `none(${"List of ".repeat(20_000)}Int)`,
  ];
  for (const body of [nestedIfs(127), ...expressions.map((expression) => `give ${expression}`)]) {
    assert.deepEqual(codesOf(inFunction(body)), ["NestingTooDeep"], body.slice(0, 40));
  }
});

Deno.test("thousands of errors are cut short, and the last says so", () => {
  const codes = codesOf(inFunction(times(5000, () => "give (").join("\n")));
  assert.deepEqual([codes.length, codes.at(-1)], [1001, "TooManyErrors"]);
});
