/** Races between a call and its repeat that the seeded test meets only by chance, each made to happen. */
import assert from "node:assert/strict";
import { FILES } from "../../mcp/gateway.ts";
import { RunningServer } from "../../server/running_server.ts";
import { until } from "../../support/touba.ts";
import { HttpClient, StdioClient } from "./clients.ts";
import { LedgerServer } from "./ledger_server.ts";
import { pause } from "./seeded.ts";

const isReplay = ({ result }) => result._meta?.["touba/replayed"] !== undefined;

Deno.test("a repeat that comes on the heels of a cancellation resumes the call", async () => {
  await using ledger = new LedgerServer();
  using folder = await ledger.project();
  const client = await new StdioClient(folder, [], false).connect();
  try {
    ledger.hold();
    client.call("upsert", "a");
    await until(() => ledger.receiptsOf("a").length === 1, "the write has arrived");
    // A gateway that stands still then reads the cancellation and the repeat together.
    Deno.kill(client.child.pid, "SIGSTOP");
    client.timeOut();
    const repeat = client.call("upsert", "a");
    await pause(20);
    Deno.kill(client.child.pid, "SIGCONT");
    await Promise.race([repeat, pause(300)]);
    ledger.release();
    assert.deepEqual([(await repeat).result.content[0].text], ledger.receiptsOf("a"));
  } finally {
    await client.killGateway();
  }
});

Deno.test("a quick answer to a connection that has closed is still owed", async () => {
  await using ledger = new LedgerServer();
  using folder = await ledger.project();
  await using server = await RunningServer.start(folder, FILES);
  const client = await new HttpClient(server, false).connect();
  // The first call connects to the ledger, which could take until the answer has become a stream.
  await client.call("post", "first");
  ledger.hold();
  client.call("post", "a");
  await until(() => ledger.receiptsOf("a").length === 1, "the write has arrived");
  client.drop();
  await client.connect();
  ledger.release();
  await until(async () => (await folder.runs())[0].status === "success", "the run has ended");
  assert.deepEqual([isReplay(await client.call("post", "a")), ledger.receiptsOf("a").length], [true, 1]);
  assert.doesNotMatch(server.log, /legacy/);
});

Deno.test("a client that was taken for gone, and still hears, is not told of another's write as its own", async () => {
  await using ledger = new LedgerServer();
  using folder = await ledger.project();
  await using one = await RunningServer.start(folder, FILES);
  await using other = await RunningServer.start(folder, FILES);
  const [first, second] = await Promise.all([one, other].map((server) => new HttpClient(server, false).connect()));
  await first.listen();
  const answers = [first.call("pay", "a")];
  await until(async () => (await folder.runs())[0]?.phase === "waiting", "the run waits");
  first.stopListening();
  await pause(300);
  answers.push(second.call("pay", "a"));
  await pause(300);
  // The first client has its answer, and its gateway has noted that, before the other gateway looks again.
  Deno.kill(other.child.pid, "SIGSTOP");
  try {
    for (const { run_id } of await folder.runs()) await folder.touba(["runs", "approve", run_id]);
    await Promise.race([answers[0], pause(3000)]);
    await pause(300);
  } finally {
    Deno.kill(other.child.pid, "SIGCONT");
  }
  const fresh = (await Promise.all(answers)).filter((answer) => !isReplay(answer));
  assert.deepEqual(fresh.map(({ result }) => result.content[0].text).sort(), ledger.receiptsOf("a"));
});
