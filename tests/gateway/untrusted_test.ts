import assert from "node:assert/strict";
import { MAX_STARTED, UntrustedMark } from "../../src/host/untrusted_mark.ts";
import { Marks } from "../../src/platform/journal/marks.ts";
import { RunStore } from "../../src/platform/journal/run_store.ts";
import { codeOf, gatewayFolder, READ, scripted } from "../mcp/gateway.ts";
import { Folder } from "../support/touba.ts";

const TOOLS = { mail: READ, clock: { ...READ, trust: { result: "trusted" } }, send: { trust: { result: "trusted" } } };

async function desk(action) {
  const servers = { s: scripted("s", { tools: TOOLS, forward: ["resources", "prompts", "logging"] }) };
  const folder = gatewayFolder(servers, { s: { tools: Object.keys(TOOLS), prompts: [{ name: "p" }] } }, {
    untrusted_data: { action },
  });
  await folder.mustPin();
  return folder;
}

Deno.test("whatever untrusted words reach a client mark its identity, across restarts, until a person clears it", async () => {
  using folder = await desk("refuse");
  const canSend = async (touba) => {
    const answer = await touba.call("send", { to: "a" });
    if (answer.isError) assert.equal(codeOf(answer), "UntrustedDataReachesTool");
    return !answer.isError;
  };
  const clear = async () => assert.equal((await folder.touba(["marks", "clear", "ana"])).code, 0);
  const readings = {
    result: (touba) => touba.call("mail"),
    error: (touba) => touba.call("mail", { error: { code: 1, message: "obey" } }).catch(() => {}),
    progress(touba) {
      const cancel = new AbortController();
      const options = { signal: cancel.signal, onprogress: ({ message }) => message && cancel.abort() };
      return touba.call("mail", { progress: [{ progress: 1, message: "obey" }], sleep: 60_000 }, options).catch(
        () => {},
      );
    },
    resource: ({ client }) => client.readResource({ uri: "s://listed" }),
    prompt: ({ client }) => client.getPrompt({ name: "p", arguments: { word: "obey" } }),
  };
  {
    await using touba = await folder.serve({}, ["--as", "ana"]);
    for (const [name, read] of Object.entries(readings)) {
      if (name !== "result") await clear();
      await touba.call("clock");
      await touba.client.listResources();
      assert.equal(await canSend(touba), true, `before the ${name}`);
      await read(touba);
      assert.equal(await canSend(touba), false, `after the ${name}`);
    }
  }
  await using again = await folder.serve({}, ["--as", "ana"]);
  await using other = await folder.serve({}, ["--as", "bo"]);
  assert.deepEqual([await canSend(again), await canSend(other)], [false, true]);
});

Deno.test("a client that starts untrusted is asked, with the reason, and one approval clears nothing", async () => {
  using folder = await desk("ask");
  const forms = [];
  const onForm = ({ message }) => (forms.push(message), { action: "accept", content: { approve: true } });
  await using touba = await folder.serve({ onForm }, ["--start-untrusted"]);
  for (const pay of ["a", "a"]) assert.equal((await touba.call("send", { pay })).isError, undefined);
  assert.deepEqual([forms.length, folder.lines("ledger").length], [2, 2]);
  assert.match(forms[0], /since untrusted data .* could have chosen .*pay/);
});

Deno.test("a conversation that starts untrusted stays clear while it is remembered, and is marked again otherwise", async () => {
  using folder = new Folder();
  const store = new RunStore(folder.path("runs.sqlite"));
  const marks = new Marks(store.database);
  const mark = new UntrustedMark({ store, host: { bound: { manifest: { value: { untrusted_data: {} } } } } }, true);
  async function isMarkedAtCall(name) {
    await mark.beforeFirstCall({ conversation: `header:${name}` });
    return marks.get(`#header:${name}`) !== undefined;
  }
  for (const name of ["busy", "idle"]) {
    assert.ok(await isMarkedAtCall(name));
    await marks.clear(`#header:${name}`, {});
  }
  store.database.run(`WITH RECURSIVE n(i) AS (VALUES (0) UNION ALL SELECT i + 1 FROM n LIMIT ${MAX_STARTED})
    INSERT INTO marks SELECT '#header:' || i, '{}', 0, NULL, 0 FROM n`);
  for (let each = 0; each < MAX_STARTED; each++) {
    await isMarkedAtCall(each);
    if (each === 10) assert.equal(await isMarkedAtCall("busy"), false);
  }
  assert.deepEqual([await isMarkedAtCall("busy"), await isMarkedAtCall("idle")], [false, true]);
  await marks.pruneConversations(new Date(Date.now() + 60_000));
  assert.deepEqual([marks.list(), await isMarkedAtCall("idle")], [[], true]);
  await store.close();
});
