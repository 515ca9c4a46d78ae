import assert from "node:assert/strict";
import { until } from "../support/touba.ts";
import { codeOf, dataOf, gatewayFolder, openTool, READ, scripted } from "../mcp/gateway.ts";
import { IMPORTED, mustImport, rebind, serve } from "../mcp/support.ts";

const write = (retry_mode) => ({ effect_contract: { kind: "external_write", retry_mode } });
const STAGING = { env: { TARGET: "staging" } };
const AT_ONCE = ["--approval-wait-ms", "0"];

async function shop(tools, rest) {
  const names = Object.keys(tools).map((name) =>
    name === "hinted" ? openTool(name, { annotations: { readOnlyHint: true } }) : name
  );
  const folder = gatewayFolder(
    { s: scripted("s", { handler: { env: ["TARGET"] }, tools }) },
    { s: { tools: names } },
    rest,
  );
  await folder.mustPin();
  return folder;
}

async function waitingRun(folder) {
  let run;
  await until(async () => run = (await folder.runs()).find(({ phase }) => phase === "waiting"), "a run waits");
  return run.run_id;
}

Deno.test("a call stays open while it waits, and the process that serves it makes it, on its own live server", async () => {
  using folder = await shop({ look: READ, pay: { approval_policy: {} } });
  let runId;
  {
    const forms = [];
    await using touba = await folder.serve({ ...STAGING, onForm: (form) => (forms.push(form), { action: "decline" }) });
    await touba.call("look", { set: "open page" });
    const progress = [];
    const paying = touba.call("pay", { pay: "a" }, { onprogress: (each) => progress.push(each.progress) });
    runId = await waitingRun(folder);
    await until(() => progress.length > 0, "Touba has sent progress");
    assert.deepEqual([forms.length, folder.lines("ledger")], [1, []]);
    assert.equal((await folder.touba(["runs", "approve", runId], { env: { TARGET: "production" } })).code, 0);
    assert.equal(dataOf(await paying).state, "open page");
    assert.deepEqual([folder.lines("ledger"), folder.lines("starts")], [["a undefined staging"], ["s"]]);
  }
  {
    await using touba = await folder.serve(STAGING, AT_ONCE);
    const paused = await touba.call("pay", { pay: "b" });
    assert.match(paused.text, /^human_approval_pending: .*Repeat this call/);
    await folder.touba(["runs", "approve", paused.runId]);
    await until(() => folder.lines("ledger").length === 2, "the gateway has made the call");
    assert.equal((await touba.call("pay", { pay: "b" })).isError, undefined);
    runId = (await touba.call("pay", { pay: "c" })).runId;
  }
  const { stderr } = await folder.touba(["runs", "approve", runId]);
  assert.match(stderr, /no process/i);
  assert.deepEqual([folder.lines("ledger").length, (await folder.runs())[0].phase], [2, "waiting"]);
  await using touba = await folder.serve(STAGING, AT_ONCE);
  assert.equal((await touba.call("pay", { pay: "c" })).isError, undefined);
  assert.deepEqual(folder.lines("ledger").map((line) => line[0]), ["a", "b", "c"]);
});

Deno.test("a write of unknown outcome is never started afresh by the same call", async () => {
  const late = { timeout_ms: 1500 };
  using folder = await shop({
    pay: { ...write("none"), ...late },
    upsert: { ...write("idempotency_key"), ...late },
    plain: {},
    hinted: {},
  });
  await using touba = await folder.serve();
  const paid = (name) => folder.lines("ledger").filter((line) => line.startsWith(`${name} `));

  const upsert = { pay: "u", until: "u" };
  assert.equal(codeOf(await touba.call("upsert", upsert)), "ToolHandlerTimeout");
  folder.write("u", "");
  assert.equal((await touba.call("upsert", upsert)).isError, undefined);
  assert.deepEqual([paid("u").length, new Set(paid("u")).size], [2, 1]);

  const pay = { pay: "p", until: "never" };
  const { runId, text } = await touba.call("pay", pay);
  assert.match(text, /^ToolHandlerTimeout/);
  assert.match(
    (await touba.call("pay", pay)).text,
    new RegExp(`^EffectOutcomeUnknown: .*may have taken effect.*runs resolve ${runId}`),
  );
  const found = { content: [{ type: "text", text: "found" }] };
  await folder.touba(["runs", "resolve", runId, "--applied", "--result-json", JSON.stringify(found)]);
  assert.deepEqual([(await touba.call("pay", pay)).text, paid("p").length], ["found", 1]);

  for (const [name, repeatCode] of [["plain", "EffectOutcomeUnknown"], ["hinted", '{"state"']]) {
    const cancel = new AbortController();
    const args = { pay: name, until: `${name}.done` };
    const cancelled = assert.rejects(touba.call(name, args, { signal: cancel.signal }));
    await until(() => paid(name).length === 1, "the call has acted");
    cancel.abort();
    await cancelled;
    await until(async () => (await folder.runs())[0].status === "cancelled", "the run has ended");
    folder.write(args.until, "");
    assert.equal(codeOf(await touba.call(name, args)), repeatCode);
  }
  assert.equal(paid("plain").length, 1);

  // A client that gives up without saying so repeats a call that is still under way.
  const slow = { pay: "s", until: "s.done" };
  const first = touba.call("plain", slow);
  await until(() => paid("s").length === 1, "the call has acted");
  await new Promise((resume) => setTimeout(resume, 600));
  const second = touba.call("plain", slow);
  await touba.client.ping();
  folder.write("s.done", "");
  assert.deepEqual([(await second).text, paid("s").length], [(await first).text, 1]);

  await Promise.all([touba.call("plain", { pay: "twice" }), touba.call("plain", { pay: "twice" })]);
  await touba.call("plain", { pay: "twice" });
  assert.equal(paid("twice").length, 3);
});

Deno.test("an imported tool is approved, repeated and read by the same rules", async () => {
  const properties = {
    pay: { type: "string" },
    sleep: { type: "integer" },
    result: {},
    "Dry-Run": { type: "boolean" },
  };
  const inputSchema = { type: "object", properties };
  using folder = gatewayFolder({}, {
    server: { tools: ["pay", "late", "look"].map((name) => ({ name, inputSchema })) },
  });
  await mustImport(folder, ["--env", "TARGET"], ["node", "scripted.mjs"]);
  rebind(folder, "Pay", { approval_policy: {} });
  rebind(folder, "Late", { timeout_ms: 300 });
  await using touba = await serve(folder, [...IMPORTED, "--expose-module", "s"], STAGING);
  const paying = touba.call("pay", { pay: "a" });
  await folder.touba(["runs", "approve", await waitingRun(folder)]);
  assert.equal((await paying).isError, undefined);
  assert.equal(codeOf(await touba.call("late", { pay: "b", sleep: 600_000 })), "ToolHandlerTimeout");
  assert.equal(codeOf(await touba.call("late", { pay: "b", sleep: 600_000 })), "EffectOutcomeUnknown");
  assert.deepEqual(folder.lines("ledger"), ["a undefined staging", "b undefined staging"]);

  const read = async (result) => (await touba.call("look", { result })).structuredContent.result;
  const said = { type: "text", text: "see" };
  assert.equal(await read({ content: [], structuredContent: { n: 1 } }), '{"n":1}');
  assert.equal(
    await read({ content: [{ type: "text", text: '{ "n": 1 }' }], structuredContent: { n: 1 } }),
    '{ "n": 1 }',
  );
  assert.equal(
    await read({ content: [said, { type: "resource", resource: { uri: "a:b", text: "this" } }] }),
    "see\nthis",
  );
  assert.match((await touba.call("look", { "Dry-Run": 1 })).text, /do not fit look: \["Dry-Run"\] must be a Boolean/);
});
