import assert from "node:assert/strict";
import { codeOf, gatewayFolder, READ, scripted } from "../mcp/gateway.ts";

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
