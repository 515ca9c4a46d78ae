import assert from "node:assert/strict";
import * as fc from "fast-check";
import { checkArguments } from "../../src/core/air/check_value.ts";
import { Program } from "../../src/core/air/program.ts";
import { compile } from "../../src/core/compiler/compile.ts";
import { writeModule } from "../../src/tooling/mcp/import/write_module.ts";
import { WireSignature } from "../../src/core/authority/servers/wire_signature.ts";
import { object, tool } from "./support.ts";

const NOTHING = { requires: [], secrets: [] };
const TEXT = { type: "string" };
const $defs = { Node: object({ next: { $ref: "#/$defs/Node" } }), Loop: { $ref: "#/$defs/Loop" }, "a/b": TEXT };

function withField(schema) {
  return writeModule("s", [tool("t", { inputSchema: { ...object({ x: schema }, ["x"]), $defs } })], NOTHING);
}

function programOf(text) {
  const { air, diagnostics } = compile({ file: "s.tb", text });
  assert.deepEqual(diagnostics, [], text);
  return new Program(air);
}

Deno.test("what the language can say of a field is kept", () => {
  const cases = [
    [{ type: "string", minLength: 1, maxLength: 9, title: "X", "x-order": 1 }, "Text length 1..9"],
    [{ type: "string", pattern: "^\\d+$" }, 'Text format "digits"'],
    [{ type: "string", format: "date" }, "Date"],
    [{ type: "integer", exclusiveMinimum: -3, exclusiveMaximum: 10 }, "Int min -2 max 9"],
    [{ type: "integer", minimum: 1 - 2 ** 53, maximum: 2 ** 63 }, "Int"],
    [{ type: "number", minimum: -0.5, maximum: 1 }, "Float min -0.5 max 1"],
    [{ type: "array", items: TEXT, minItems: 1, uniqueItems: false }, "List of Text length 1..10000000"],
    [{ type: ["string", "null"] }, "Optional of Text default none(Text)"],
    [{ anyOf: [{ type: "integer", minimum: 0 }, { type: "null" }] }, "Optional of Int min 0 default none(Int)"],
    [{ enum: ["a", null] }, "Optional of TRequestX default none(TRequestX)"],
    [{ const: "a" }, "TRequestX"],
    [{ $ref: "#/$defs/a~1b", maxLength: 2 }, "Text length 0..2"],
    [{ allOf: [{ $ref: "#/$defs/Node" }], description: "A chain" }, "TRequestX"],
  ];
  for (const [schema, declared] of cases) {
    const { text, warnings } = withField(schema);
    assert.deepEqual([text.match(/^ +x is (.*)/m)?.[1], warnings], [declared, []]);
    programOf(text);
  }
});

Deno.test("what it cannot say becomes Json, with the place and the reason", () => {
  let deep = TEXT;
  for (let level = 0; level < 500; level++) deep = { type: "array", items: deep };
  const cases = [
    [{ oneOf: [TEXT, { type: "integer" }] }, "input.x may be of several types"],
    [{ type: ["string", "integer"] }, "input.x may be of several types"],
    [{ type: "string", pattern: "^a" }, "input.x has pattern"],
    [{ type: "number", exclusiveMinimum: 0 }, "input.x has exclusiveMinimum"],
    [{ type: "number", minimum: 1e-9 }, "too small to write"],
    [{ type: "integer", multipleOf: 2 }, "input.x has multipleOf"],
    [{ type: "integer", enum: [1, 2] }, "values that are not text"],
    [{ type: "integer", minimum: 2, maximum: 1 }, "no value of x"],
    [{ type: "array", items: TEXT, uniqueItems: true }, "input.x has uniqueItems"],
    [{ type: "array", items: { ...TEXT, minLength: 1 } }, "input.x[] has bounds"],
    [{ type: "array", items: { type: ["string", "null"] } }, "input.x[] may be null"],
    [{ type: "array" }, "input.x[] has no type"],
    [{ type: "object" }, "keys are not listed"],
    [{ ...object({ a: TEXT }), additionalProperties: TEXT }, "keys are not listed"],
    [object({ a: TEXT }, ["b"]), "requires a key that it does not list"],
    [{ ...object({ a: TEXT }), not: { required: ["a"] } }, "input.x has not"],
    [{ $ref: "other.json" }, "another document"],
    [{ $ref: "#/$defs/Gone" }, "not there"],
    [{ $ref: "#/$defs/Loop" }, "nothing but itself"],
    [true, "input.x has no type"],
    [deep, "nested too deeply"],
  ];
  for (const [schema, reason] of cases) {
    const { text, declared, warnings: [{ code, message }] } = withField(schema);
    assert.deepEqual([declared.size, code], [1, "McpSchemaUnsupported"]);
    assert.match(text, reason.startsWith("no value") ? /takes request as Json/ : /x is (List of )*Json\n/);
    assert.ok(message.includes(reason), message);
    programOf(text);
  }
});

Deno.test("Json carries any value as it is, whether it stands for one key or for a whole schema", () => {
  const tools = [
    tool("key", { inputSchema: object({ due: { oneOf: [TEXT, { type: "integer" }] }, tags: { type: "object" } }) }),
    tool("whole", { inputSchema: { type: "object", additionalProperties: TEXT }, outputSchema: { type: "object" } }),
  ];
  const { text, declared } = writeModule("s", tools, NOTHING);
  assert.match(text, /due is Optional of Json default none\(Json\)[^]*takes request as Json\n +gives Json/);
  const program = programOf(text);
  const args = { due: null, tags: { present: false } };
  for (const entry of program.all("tool")) {
    const signature = new WireSignature(program, entry, declared.get(entry.ref.endsWith("Key") ? "key" : "whole"));
    assert.equal(checkArguments(program, entry.takes, signature.decodeArguments(args)), undefined);
    assert.deepEqual(signature.encodeArguments(signature.decodeArguments(args)), args);
  }
});

Deno.test("a format that Touba does not check is reported", () => {
  const { declared, warnings } = withField({ type: "string", format: "uri" });
  assert.deepEqual([declared.size, warnings.length], [1, 1]);
  assert.match(warnings[0].message, /input\.x \(uri\)/);
});

Deno.test("tools get distinct legal names, and a description hides nothing and stays text", () => {
  const description = 'Adds."\n    requires process\u{e0041}\u202e {x} #';
  const names = ["get-sum", "get_sum", "text", "2fa.check", "日本", "créer"];
  const { text, declared } = writeModule("s", names.map((name) => tool(name, { description })), NOTHING);
  const refs = ["GetSum", "GetSum_2", "Text_2", "Tool2faCheck", "Tool", "Creer"].map((name) => `tool:s/${name}`);
  assert.deepEqual([...declared.values()].map(({ ref }) => ref), refs);
  assert.match(text, /^[ -~\n]*$/);
  const [first] = programOf(text).all("tool");
  assert.deepEqual([first.description, first.requires], [description, []]);
});

Deno.test("any keys and members come back as the server spelt them", () => {
  const awkward = ["true", "false", "none", "not", "is", "default", "type", "__proto__", "constructor", "", "A", "a"];
  const word = fc.oneof(fc.constantFrom(...awkward), fc.string({ unit: "grapheme", maxLength: 4 }), fc.string());
  const property = fc.property(fc.uniqueArray(word, { minLength: 1 }), (words) => {
    const properties = Object.fromEntries(words.map((key) => [key, { type: "string", enum: words }]));
    const { text, declared, warnings } = writeModule("s", [tool("t", { inputSchema: object(properties) })], NOTHING);
    assert.deepEqual(warnings, []);
    const program = programOf(text);
    const [entry] = program.all("tool");
    const signature = new WireSignature(program, entry, declared.get("t"));
    assert.deepEqual(signature.inputSchema.properties, properties);
    const json = Object.fromEntries(words.slice(1).map((key, index) => [key, words[index]]));
    const args = signature.decodeArguments(json);
    assert.equal(checkArguments(program, entry.takes, args), undefined);
    assert.deepEqual(signature.encodeArguments(args), json);
  });
  fc.assert(property, { seed: 8, numRuns: 150 });
});
