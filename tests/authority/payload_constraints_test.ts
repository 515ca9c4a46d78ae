import assert from "node:assert/strict";
import { checkPayload, checkRulePaths } from "../../src/core/authority/rules/payload_constraints.ts";
import { ORDER, SHOP, TAKES } from "../air/types.ts";

const only = (path, rule) => new Map([[path, rule]]);

Deno.test("each rule passes at its bound and fails past it", () => {
  const cases = [
    [{ non_empty: true }, "a", "", "must not be empty"],
    [{ non_empty: true }, [0], [], "must not be empty"],
    [{ max_length: 2 }, "😀😀", "abc", "must have at most 2 characters"],
    [{ min: 0 }, 0, -0.5, "must be at least 0"],
    [{ max: 0 }, 0, 1, "must be at most 0"],
    [{ allowed_values: [1, false] }, false, "1", "must be one of its allowed_values"],
    [{ min_items: 1 }, [0], [], "must have at least 1 item"],
    [{ max_items: 0 }, [], [0], "must have at most 0 items"],
    [{ max: 5 }, 5, "5", "is not a value that max can judge"],
    [{ max_length: 5 }, "", [], "is not a value that max_length can judge"],
    [{ non_empty: true }, { a: 1 }, null, "is not a value that non_empty can judge"],
  ];
  for (const [rule, good, bad, complaint] of cases) {
    assert.equal(checkPayload(only("$", rule), good), undefined);
    assert.deepEqual(checkPayload(only("a.b", rule), { a: { b: bad } }), { path: "a.b", message: `a.b ${complaint}` });
  }
});

Deno.test("a path goes through lists and Optionals, and fails when it leads nowhere", () => {
  const passes = (path, payload) => checkPayload(only(path, { max: 5 }), payload) === undefined;
  const some = (value) => ({ present: true, value });
  const wrappers = [
    ["a.n", (n) => ({ a: [{ n: 1 }, { n }] })],
    ["$.a.*", (n) => ({ a: [1, n] })],
    ["n", (n) => [[{ n }]]],
    ["a", (n) => ({ a: some(n) })],
    ["a.value", (n) => ({ a: some(n) })],
    ["a.n", (n) => ({ a: some([{ n: some(n) }]) })],
  ];
  for (const [path, wrap] of wrappers) assert.deepEqual([passes(path, wrap(5)), passes(path, wrap(6))], [true, false]);
  assert.ok(passes("a.n", { a: { present: false } }) && passes("a.n", { a: [] }));
  for (const path of ["b", "a.b", "constructor", "a."]) assert.ok(!passes(path, { a: 1 }), path);
  assert.ok(checkPayload(only("present", { allowed_values: [true] }), { present: false }));
});

Deno.test("a path or a rule that cannot fit is found from the types", () => {
  const sound = new Map([
    ["order.lines.price", { min: 0 }],
    ["order.lines", { max_items: 3, non_empty: true }],
    ["order.lines.*.code", { max_length: 3 }],
    ["order.note", { non_empty: true }],
    ["order.state", { allowed_values: ["open"] }],
  ]);
  assert.equal(checkRulePaths(SHOP, sound, TAKES), undefined);
  assert.equal(checkPayload(sound, { order: ORDER }), undefined);
  assert.equal(checkRulePaths(SHOP, only("anything", { min: 0 }), null), undefined);
  const cases = [
    ["order.lines.prise", { min: 0 }, TAKES, /does not exist did you mean "price"/],
    ["count", { min: 0 }, TAKES, /the names there are order/],
    ["order.count.x", { min: 0 }, TAKES, /shorten it/],
    ["order.note", { max: 3 }, TAKES, /of type Text, which max cannot judge use non_empty, max_length/],
    ["order.state", { allowed_values: ["paud"] }, TAKES, /not of type State did you mean "paid"/],
    ["$", { max_length: 3 }, TAKES, /whole input/],
    ["$", { max_length: 3 }, "list:builtin:Text", /max_items, or end the path with "\.\*"/],
  ];
  for (const [path, rule, root, pattern] of cases) {
    const fault = checkRulePaths(SHOP, only(path, rule), root);
    assert.equal(fault.path, path);
    assert.match(`${fault.message} ${fault.help}`, pattern);
  }
});
