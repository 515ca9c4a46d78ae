import assert from "node:assert/strict";
import { sdkHandler } from "../handlers/bench.ts";
import { Folder } from "../support/touba.ts";

const HANDLER = sdkHandler(`if (request === "fail") throw new RangeError("the real words");
  return [request, context.env.KEY, new Date(0)];`);

function testFile(test: string, handler: string, input: string, before = "") {
  return `${before}
    import assert from "node:assert/strict";
    import { callHandler } from "@touba/sdk/testing";
    const call = () => callHandler(new URL("./${handler}", import.meta.url), { arguments: { input: "${input}" }, secrets: { KEY: "k" } });
    ${test}("it answers", async () => {
      assert.deepEqual(await Promise.all([call(), call()]), Array(2).fill(["${input}", "k", "1970-01-01T00:00:00.000Z"]));
    });`;
}

Deno.test("handler test runs deno and node tests, and shows the real exception", async () => {
  const fromNode = 'import test from "node:test";';
  using folder = new Folder({
    "good/a.handler.ts": HANDLER,
    "good/a.handler.test.ts": testFile("Deno.test", "a.handler.ts", "well"),
    "good/b.handler.mjs": HANDLER,
    "good/b.handler.test.mjs": testFile("test", "b.handler.mjs", "well", fromNode),
    "bad/a.handler.test.ts": testFile("Deno.test", "../good/a.handler.ts", "fail"),
    "bad/b.handler.test.mjs": testFile("test", "../good/b.handler.mjs", "fail", fromNode),
  });
  await folder.touba(["sdk", "install"]);
  const good = await folder.touba(["handler", "test", "good"]);
  assert.equal(good.code, 0, good.stdout + good.stderr);
  const all = await folder.touba(["handler", "test"]);
  assert.equal(all.code, 1);
  assert.match(all.stdout, /the real words[^]*a\.handler\.ts:5:[^]*the real words[^]*2 passed, 2 failed/);
});

Deno.test("handler test passes only when tests ran and all of them passed", async () => {
  const failing = "() => { throw new Error(); }";
  for (
    const [source, code] of [
      [`Deno.test({ name: "a", fn() {} }); Deno.test.ignore("b", ${failing});`, 0],
      [`let n = 0; Deno.test.beforeEach(() => n++); Deno.test("a", {}, () => n === 1 || (${failing})());`, 0],
      [`Deno.test("a", async (t) => { await t.step("b", ${failing}); });`, 1],
      ['Deno.test("a", () => new Promise(() => {}));', 1],
      ['Deno.test("a", () => Deno.exit(0));', 1],
      ['import process from "node:process"; Deno.test("a", () => process.exit(0));', 1],
      [`Deno.test("a", () => { Promise.resolve().then(${failing}); });`, 1],
      ["", 1],
      ['Deno.test("a", () => {}); Deno.exit(0);', 1],
      ["const broken = ;", 1],
    ]
  ) {
    using folder = new Folder({ "a.handler.test.ts": source });
    assert.equal((await folder.touba(["handler", "test"])).code, code, source);
  }
  using empty = new Folder();
  assert.match((await empty.touba(["handler", "test"])).stderr, /no handler test/);
});
