import assert from "node:assert/strict";
import { dataOf, gatewayFolder, scripted } from "../mcp/gateway.ts";
import { isRunning } from "../mcp/support.ts";
import { until } from "../support/touba.ts";
import { connect, serveTeam, TOKENS } from "./team.ts";

const uri = "s://notes";
const UPDATED = "notifications/resources/updated";
const ends = (pid) => until(async () => !await isRunning(pid), "the process ends");

Deno.test("a server stays past its idle_ms for as long as a client is subscribed to it", async (t) => {
  using folder = gatewayFolder(
    { s: scripted("s", { forward: ["resources"], idle_ms: 200 }), t: scripted("t", { idle_ms: 400 }) },
    { s: { tools: ["act"] }, t: { tools: ["wait"] } },
  );
  await folder.mustPin();
  await using server = await serveTeam(folder, { ANA: { name: "ana" } });
  await using caller = await connect(server, TOKENS.ANA);
  const [act, wait] = await caller.names();
  const pidOf = async (name, args) => dataOf(await caller.call(name, args)).pid;

  /** The other server has the longer `idle_ms`, so once it has ended, this one's has passed too. */
  async function survivor() {
    const pid = await pidOf(act);
    await ends(await pidOf(wait));
    assert.equal(await pidOf(act), pid);
    return pid;
  }

  async function subscriber() {
    const each = await connect(server, TOKENS.ANA);
    let hasStream = false;
    each.client.setNotificationHandler(UPDATED, () => void (hasStream = true));
    await until(
      async () => await pidOf(act, { notify: [{ method: UPDATED, params: { uri } }] }) && hasStream,
      "it hears",
    );
    await each.client.subscribeResource({ uri });
    return each;
  }

  await t.step("until the last client of its identity unsubscribes", async () => {
    await using first = await subscriber();
    await using second = await subscriber();
    await first.client.unsubscribeResource({ uri });
    assert.deepEqual(folder.lines("unsubscribed"), []);
    const pid = await survivor();
    await second.client.unsubscribeResource({ uri });
    assert.deepEqual(folder.lines("unsubscribed"), [uri]);
    await ends(pid);
  });

  await t.step("until the client leaves without a word", async () => {
    await using only = await subscriber();
    const pid = await survivor();
    await only.client.close();
    await ends(pid);
  });

  await t.step("until a stateless client stops listening", async () => {
    await using only = await connect(server, TOKENS.ANA, { mode: { pin: "2026-07-28" } });
    const subscription = await only.client.listen({ resourceSubscriptions: [uri] });
    const pid = await survivor();
    await subscription.close();
    await ends(pid);
  });
});
