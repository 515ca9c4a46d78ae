import assert from "node:assert/strict";
import * as fc from "fast-check";
import { checkAir, loadAir } from "../../src/core/air/load_air.ts";
import { Program } from "../../src/core/air/program.ts";
import { parseManifest } from "../../src/core/authority/manifest/manifest.ts";
import { compile } from "../../src/core/compiler/compile.ts";
import { execute } from "../../src/core/runtime/execute.ts";
import { NO_JOURNAL } from "../../src/core/runtime/no_journal.ts";
import { openSecrets } from "../../src/platform/secrets/open_secrets.ts";

const SOURCE = `module shop

limits run
    max_steps as 500

enum State
    open
    paid

type Order
    code is Text format "digits" length 1..3
    count is Int min 0 default 1
    state is State
    note is Optional of Text

memory Ledger

function Twice
    takes n as Int
    gives Int
    do
        give -n * -2 + n % 2 - n // 9

tool Price
    takes order as Order
    gives Int
    requires memory_read
    uses memory Ledger read

skill Free
    gives Int
    do
        give 0

skill Quote
    takes order as Order
    gives Int
    uses Price
    uses Free
    memory Ledger read
    do
        Price
    on failure handler
        fallback Free

agent Clerk
    responsibility "Quotes an order."
    takes order as Order
    gives Int
    uses Quote
    callable_by strategy Main

strategy Main
    gives Text
    uses Clerk
    uses Quote
    do
        bind order as Order = record Order { code as "12", state as State.open, note as some("hi") }
        Clerk
            with order as copy order { count as 2 }
            into price
        parallel Quote
            each count in sort(concat([2], [1]))
            with order as copy order { count as count }
            max_concurrency 2
            max_items 5
            into prices
        for each in prices
            Twice
                with n as each
                into twice
        while price < 0 or not (date("2024-01-01") < date("2025-01-01"))
            stop
        if present order.note as note
            show
                with message as f"{note}!"
        match order.state
            case State.open
                give join([text(p + sum(prices)) for p in prices if p > 0], ",")
            case State.paid
                ask
                    with prompt as "Why?"
                    into why
                human.approve
                    with context as why
                    into approval
                give approval.decision

trigger Daily
    on schedule "0 8 * * *"
    runs strategy Main
    limits
        max_runs_per_day as 1
        timeout_ms as 1000
`;

const { air, diagnostics } = compile({ file: "shop.tb", text: SOURCE });
assert.deepEqual(diagnostics, []);
const TEXT = JSON.stringify(air, null, 2);

const declared = (air, name) => air.declarations.find(({ ref }) => ref.endsWith(`/${name}`));

function edited(edit) {
  const copy = JSON.parse(TEXT);
  edit(copy, (name) => declared(copy, name));
  return copy;
}

Deno.test("a compiled AIR loads unchanged, however an editor saved it", () => {
  for (const text of [TEXT, `\ufeff${TEXT.replaceAll("\n", "\r\n")}`]) assert.deepEqual(loadAir(text, "a.json"), air);
});

Deno.test("what is not an AIR of this version is told apart", () => {
  for (const text of ["", "[]", "null", "{}", TEXT.slice(0, -9), SOURCE]) {
    assert.throws(() => loadAir(text, "a.json"), { code: "InvalidAir" });
  }
  assert.throws(() => loadAir('{"air_version": "touba-air-v2"}', "a.json"), { code: "UnsupportedAirVersion" });
});

Deno.test("an edit is refused with its path and its line", () => {
  const cases = [
    [(air) => air.extra = 1, /\$ has an unknown key/],
    [(air) => air.limits.max_steps = "9", /limits\.max_steps must be a whole number/],
    [(air) => air.module_ref = "module:../x", /module_ref must be/],
    [(air) => air.declarations.push(air.declarations[0]), /repeats an earlier ref/],
    [(_, get) => get("Price").ref = "tool:shop/../../Price", /ref must be the ref of a tool/],
    [(_, get) => get("Price").ref = "skill:shop/Price", /ref must be the ref of a tool/],
    [(_, get) => get("Price").takes[0].name = 'a"; b', /name must be a lower-case name/],
    [(_, get) => get("Price").gives = "list:type:shop/Gone", /gives names type:shop\/Gone, which is not declared/],
    [(_, get) => get("Price").requires = ["root"], /requires\[0\] must be one of network/],
    [(_, get) => get("Price").secrets = ["PATH=x"], /secrets\[0\] must be a secret's handle/],
    [(_, get) => delete get("Price").approval, /approval must be an object/],
    [(_, get) => get("Quote").uses = ["memory:shop/Ledger"], /uses\[0\] must be the ref of a function/],
    [(_, get) => get("Main").body[0].value.fields.pop(), /does not match type:shop\/Order/],
    [(_, get) => get("Main").body[1].arguments = [], /does not pass exactly what agent:shop\/Clerk takes/],
    [(_, get) => get("Main").body[2].max_concurrency = 0, /max_concurrency must be a whole number from 1/],
  ];
  for (const [edit, message] of cases) {
    assert.throws(() => checkAir(edited(edit)), { code: "InvalidAir", message });
    assert.throws(() => loadAir(JSON.stringify(edited(edit)), "a.json"), { code: "InvalidAir", message });
  }
  const line = TEXT.split("\n").findIndex((each) => each.includes('"max_items": 5')) + 1;
  assert.throws(
    () => loadAir(TEXT.replace('"max_items": 5', '"max_items": -5'), "a.json"),
    ({ place }) => place.file === "a.json" && place.line === line,
  );
});

Deno.test("an object with a cycle or with more than JSON is refused", () => {
  const loop = (_, get) => get("Main").body[3].body.push(get("Main").body[3]);
  assert.throws(() => checkAir(edited(loop)), { code: "InvalidAir", message: /nested too deeply/ });
  for (const value of [NaN, undefined, new Date(0), 1n]) {
    assert.throws(() => checkAir(edited((_, get) => get("Free").body[0].value.value = value)), { code: "InvalidAir" });
  }
});

const PRICE = {
  handler: { kind: "process", command: "price" },
  grants: ["memory_read"],
  memories: [{ ref: "memory:shop/Ledger", access: "read" }],
};
const MANIFEST = parseManifest(
  JSON.stringify({ manifest_version: "touba-manifest-v1", bindings: { "tool:shop/Price": PRICE } }),
  "touba.manifest.json",
);

function run(air) {
  const dispatch = ({ request }) =>
    Promise.resolve({ kind: "answered", response: { ok: true, value: request.arguments.order?.count * 10 } });
  const handlers = { admit: () => [], reserve: () => ({ dispatch, release() {} }) };
  const host = {
    program: new Program(air),
    airDigest: "",
    secrets: openSecrets(undefined),
    bound: { manifest: MANIFEST, handlers },
  };
  return execute(host, { run_id: "r", entry_ref: "strategy:shop/Main", inputs: {} }, { journal: NO_JOURNAL });
}

/** Every object or list in `value`, with each of its keys. */
function slots(value) {
  if (typeof value !== "object" || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...slots(value[key])]);
}

Deno.test("an edited AIR is refused or runs to a coded end, and never crashes", async () => {
  assert.equal((await run(air)).result, "40,50");
  const ODD = [null, true, -1, 0.5, 1e308, "", "constructor", "__proto__", [], {}, [[]], { present: true }];
  // A part taken from under the same key elsewhere is well-formed, and so reaches the interpreter.
  function mutate(copy, [where, how, pick]) {
    const all = slots(copy);
    const [parent, key] = all[where % all.length];
    const alike = all.map(([other, name]) =>
      name === key || other[name]?.kind && parent[key]?.kind ? [other[name]] : []
    );
    const choices = how === 0 ? ODD : alike.flat();
    if (how > 1 || how === 0) parent[key] = structuredClone(choices[pick % choices.length]);
    else if (Array.isArray(parent)) parent.splice(Number(key), 1);
    else delete parent[key];
  }
  const endings = new Set();
  const edits = fc.array(fc.noBias(fc.tuple(fc.nat(), fc.nat(5), fc.nat())), { minLength: 1, maxLength: 2 });
  const property = fc.asyncProperty(edits, async (mutations) => {
    const copy = edited((copy) => mutations.forEach((mutation) => mutate(copy, mutation)));
    try {
      checkAir(copy);
    } catch (error) {
      return assert.match(error.code, /^(InvalidAir|UnsupportedAirVersion)$/);
    }
    if (!new Program(copy).find("strategy:shop/Main")) return;
    const { reason } = await run(copy);
    assert.notEqual(reason, "InternalError");
    endings.add(reason);
  });
  await fc.assert(property, { seed: 20, numRuns: 1500 });
  assert.ok(endings.has("completed") && endings.has("InvalidAir"));
});
