import assert from "node:assert/strict";
import { Validator } from "@cfworker/json-schema";
import * as fc from "fast-check";
import { checkValue } from "../../src/core/air/check_value.ts";
import { decodeArguments, decodeDocument, decodeValue } from "../../src/core/air/decode.ts";
import { toPlain } from "../../src/core/air/encode.ts";
import { schemaOfArguments } from "../../src/core/air/json_schema.ts";
import { LeakGuard } from "../../src/core/authority/leaks/leak_guard.ts";
import { deferJsonc } from "../../src/core/json/jsonc.ts";
import { ORDER, programOf, SHOP, TAKES } from "./types.ts";

const NONE = { present: false };
const some = (value) => ({ present: true, value });
const decodeOrder = (change, options?) => decodeArguments(SHOP, TAKES, { order: { ...ORDER, ...change } }, options);

Deno.test("null, an absent key, a bare value and the present form are all Optionals", () => {
  const { note: _, ...noteless } = ORDER;
  assert.deepEqual(decodeArguments(SHOP, TAKES, { order: noteless }).value.order, { ...ORDER, note: NONE });
  for (const [note, read] of [[null, NONE], [undefined, NONE], [NONE, NONE], ["", some("")], [some("a"), some("a")]]) {
    assert.deepEqual(decodeOrder({ note }).value.order.note, read);
  }
  const list = [0, null, some(2)];
  assert.deepEqual(decodeValue(SHOP, "list:optional:builtin:Int", list).value, [some(0), NONE, some(2)]);
  assert.deepEqual(list, [0, null, some(2)]);
  assert.equal(decodeValue(SHOP, "type:m/Order", ORDER).value, ORDER);
});

Deno.test("a fault has the sender's own path, and constraints bear on a bare value", () => {
  assert.equal(decodeOrder({ note: 5 }).fault.message, "order.note must be Text");
  assert.equal(decodeOrder({ note: some(5) }).fault.message, "order.note.value must be Text");
  assert.equal(decodeOrder({ note: "abc" }).fault.message, "order.note must have at most 2 characters");
  assert.equal(decodeOrder({ count: null }).fault.message, "order.count must be an Int");
});

Deno.test("an unknown field is refused, named only past a guard, and dropped at any depth on request", () => {
  const guard = new LeakGuard([["KEY", "opensesame"]]);
  assert.equal(decodeOrder({ colour: 1 }).fault.message, "order has an unknown field");
  assert.equal(decodeOrder({ colour: 1 }, { guard }).fault.message, 'order has an unknown field "colour"');
  assert.equal(decodeOrder({ opensesame: 1 }, { guard }).fault.message, "order has an unknown field");
  const extra = { colour: 1, lines: [{ ...ORDER.lines[0], vat: 20 }] };
  assert.deepEqual(decodeOrder(extra, { dropUnknown: true }).value.order, ORDER);
});

Deno.test("a Json is any JSON value, unchanged, and nothing else", () => {
  for (const value of [null, 0, "", { present: true, a: [null, { b: 1.5 }] }]) {
    assert.deepEqual(decodeValue(SHOP, "builtin:Json", value), { value });
  }
  const cycle = [];
  cycle.push(cycle);
  for (const value of [undefined, [Infinity], { a: new Date(0) }, 1n, cycle]) {
    assert.ok(decodeValue(SHOP, "builtin:Json", value).fault);
  }
  assert.match(decodeArguments(SHOP, [{ name: "j", type_ref: "builtin:Json" }], {}).fault.message, /lacks the field j/);
});

const AWKWARD = programOf({
  Flag: { present: "builtin:Boolean" },
  Reading: { present: "builtin:Boolean", value: "optional:builtin:Text" },
  Plain: { n: "optional:builtin:Int", texts: "optional:list:builtin:Text" },
  All: {
    flag: "optional:type:m/Flag",
    reading: "optional:type:m/Reading",
    twice: "optional:optional:builtin:Int",
    json: "optional:builtin:Json",
    plains: "list:optional:type:m/Plain",
  },
});
const ALL = AWKWARD.types.of("type:m/All");
const ALL_TAKES = AWKWARD.find("type:m/All").fields;

function valuesOf(type) {
  switch (type.kind) {
    case "list":
      return fc.array(valuesOf(type.item), { maxLength: 3 });
    case "optional":
      return fc.oneof(fc.constant(NONE), valuesOf(type.value).map(some));
    case "record":
      return fc.record(Object.fromEntries(type.fields.map(({ name, type }) => [name, valuesOf(type)])), {
        noNullPrototype: true,
      });
    default:
      return fc.constantFrom(
        ...{ int: [0, 1], text: ["", "a"], boolean: [true, false], json: [null, 1, NONE, some(null), [{}]] }[type.kind],
      );
  }
}

Deno.test("a value comes back the same from either form, even where it looks like an Optional", () => {
  fc.assert(
    fc.property(valuesOf(ALL), (value) => {
      assert.deepEqual(decodeValue(AWKWARD, ALL.ref, value), { value });
      assert.deepEqual(decodeValue(AWKWARD, ALL.ref, toPlain(ALL, value)), { value });
    }),
    { seed: 1, numRuns: 500 },
  );
});

Deno.test("the plain schema takes what a model is shown, and does not require an Optional", () => {
  const schema = schemaOfArguments(SHOP, TAKES, "plain");
  const accepts = (note) =>
    new Validator(schema).validate(JSON.parse(JSON.stringify({ order: { ...ORDER, note } }))).valid;
  assert.deepEqual(["a", null, undefined, "abc", 5].map(accepts), [true, true, true, false, false]);
  assert.doesNotMatch(JSON.stringify(schema), /present/);
});

const DEBRIS = [null, 1, "a", true, [], {}, [[]], NONE, some([]), { present: 1 }, { n: [] }, { other: 1 }];

/** `value` with the part that `steps` lead to replaced. */
function damaged(value, [step, ...steps], debris) {
  const keys = typeof value === "object" && value !== null ? Object.keys(value) : [];
  if (step === undefined || keys.length === 0) return debris;
  const key = keys[step % keys.length];
  return Object.assign(structuredClone(value), { [key]: damaged(value[key], steps, debris) });
}

Deno.test("a document that is checked before it is built gets the same verdict", () => {
  const tally = { early: 0, passed: 0 };
  const padding = " ".repeat(300_000);
  const damage = [fc.array(fc.nat(9), { minLength: 1, maxLength: 5 }), fc.constantFrom(...DEBRIS)];
  fc.assert(
    fc.property(valuesOf(ALL), fc.boolean(), ...damage, (value, isPlain, steps, debris) => {
      const json = damaged(isPlain ? toPlain(ALL, value) : value, steps, debris);
      const { walk } = deferJsonc(JSON.stringify(json) + padding, { file: "inputs", code: "EntryInputSchemaInvalid" });
      let isBuilt = false;
      const document = {
        walk,
        get value() {
          isBuilt = true;
          return json;
        },
      };
      const decoded = decodeDocument(AWKWARD, ALL_TAKES, document);
      assert.equal("fault" in decoded, "fault" in decodeArguments(AWKWARD, ALL_TAKES, json));
      if (decoded.value) assert.equal(checkValue(AWKWARD, ALL.ref, decoded.value), undefined);
      tally.early += Number(!isBuilt);
      tally.passed += Number("value" in decoded);
    }),
    { seed: 2, numRuns: 200 },
  );
  assert.ok(tally.early > 30 && tally.passed > 30, JSON.stringify(tally));
});
