import assert from "node:assert/strict";
import { parseJsonc } from "../../src/core/json/jsonc.ts";
import { JsonEditor } from "../../src/core/json/json_editor.ts";

Deno.test("an item joins a list in the list's own style, and comments stay with their lines", () => {
  const cases = [
    ['{ "a": [] }', '{ "a": ["x"] }'],
    ['{ "a": ["w"] }', '{ "a": ["w", "x"] }'],
    ['{ "a": ["w",] }', '{ "a": ["w", "x"] }'],
    ['{ "a": [/* "x" */] }', '{ "a": [/* "x" */"x"] }'],
    ['{\n  "a": [\n    "w" // why, then\n  ]\n}', '{\n  "a": [\n    "w", // why, then\n    "x"\n  ]\n}'],
    ['{\n  "a": [\n    // "x"\n  ]\n}', '{\n  "a": [\n    // "x"\n    "x"\n  ]\n}'],
    ['\ufeff{\r\n\t"a": [\r\n\t\t"w",\r\n\t]\r\n}', '\ufeff{\r\n\t"a": [\r\n\t\t"w",\r\n\t\t"x",\r\n\t]\r\n}'],
    ['{\r  "a": [\r    "w" // why\r  ]\r}', '{\r  "a": [\r    "w", // why\r    "x"\r  ]\r}'],
    ['{\n    "b": 1\n}', '{\n    "b": 1,\n    "a": [\n        "x"\n    ]\n}'],
  ];
  for (const [before, after] of cases) {
    const editor = new JsonEditor(before!);
    editor.append(["a"], "x");
    assert.equal(editor.text, after);
  }
});

Deno.test("a key is added with the objects above it", () => {
  for (const text of ["{}", '{"z":1}', '{ "a": {} }', '// top\n{ "a": { // none yet\n} }']) {
    const editor = new JsonEditor(text);
    editor.add(["a", "b", "c"], [1]);
    const { value } = parseJsonc(editor.text, { file: "x", code: "InvalidProjectFile" });
    assert.deepEqual((value as { a: unknown }).a, { b: { c: [1] } });
  }
});
