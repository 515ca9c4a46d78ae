import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { TOUBA, until } from "../support/touba.ts";
import { LOCKED, lockedShop, paid, testEachRelease as test, Upgraded } from "./upgraded.ts";

const JSON_OUT = ["--output", "json"];
const ORDER = ["--entry", "Signed", "--inputs-json", '{"item":"lamp"}'];

const releasedFiles = (release, ending) =>
  readdirSync(release, { recursive: true }).filter((file) => file.endsWith(ending)).map((file) => join(release, file));

test("every program of the release, and of its manual, compiles to the same bytes", async (release) => {
  const manual = releasedFiles(release, ".md").flatMap((
    file,
  ) => [...Deno.readTextFileSync(file).matchAll(/^```tb\n(module [^`]+)/gm)]);
  using folder = new Upgraded(release, Object.fromEntries(manual.map(([, source], index) => [`${index}.tb`, source])));
  let compared = 0;
  for (const file of [...releasedFiles(release, ".tb"), ...folder.files()]) {
    const before = await folder.spawn([...folder.releasedTouba, "compile", file, "--stdout"]).output();
    // Some of the manual's programs import a module that it does not show.
    if (!before.success) continue;
    assert.equal(await folder.today(["compile", file, "--stdout"]), new TextDecoder().decode(before.stdout), file);
    compared++;
  }
  assert.ok(compared >= 10, `only ${compared} programs were compared`);
});

test("a run that waits for a person ends, under the release's lock and secret store", async (release) => {
  using folder = await lockedShop(release);
  const start = async (flags) =>
    JSON.parse(await folder.released(["run", ...LOCKED, ...flags, ...JSON_OUT], { status: 3 }));
  const [order, greeting] = [await start(ORDER), await start(["--entry", "Greet"])];

  assert.match(await folder.today(["runs", "list"]), new RegExp(`${greeting.run_id}[^]*${order.run_id}`));
  assert.equal(JSON.parse(await folder.today(["runs", "approve", order.run_id, ...JSON_OUT])).result, paid("lamp"));
  const answered = await folder.today(["runs", "answer", greeting.run_id, "reader", ...JSON_OUT]);
  assert.equal(JSON.parse(answered).result, "hello reader");
  assert.deepEqual(folder.ledger(), ["lamp-deposit", "lamp"]);
  assert.match(await folder.today(["secret", "list"]), /API_KEY/);
});

async function killDuringPayment(folder) {
  folder.write("data/hold", "");
  const child = folder.spawn([...folder.releasedTouba, "run", ...LOCKED, ...ORDER]);
  await until(() => folder.ledger().length === 1, "the payment is under way");
  child.kill("SIGKILL");
  await child.output();
  Deno.removeSync(folder.path("data/hold"));
  return (await folder.released(["runs", "list"])).match(/[0-9a-f-]{36}/)[0];
}

test("an interrupted write stays unknown until it is resolved, and is not sent again", async (release) => {
  using folder = await lockedShop(release, "reconcile");
  const runId = await killDuringPayment(folder);
  const resumed = JSON.parse(await folder.today(["runs", "resume", runId, ...JSON_OUT], { status: 1 }));
  assert.equal(resumed.reason, "EffectOutcomeUnknown");
  await folder.today(["runs", "resolve", runId, "--applied", "--result-json", '"seen"'], { status: 3 });
  await folder.today(["runs", "approve", runId]);
  assert.deepEqual(folder.ledger(), ["lamp-deposit", "lamp"]);
});

test("an interrupted write with an idempotency key is sent again", async (release) => {
  using folder = await lockedShop(release, "idempotency_key");
  const runId = await killDuringPayment(folder);
  await folder.today(["runs", "resume", runId], { status: 3 });
  await folder.today(["runs", "approve", runId]);
  assert.deepEqual(folder.ledger(), ["lamp-deposit", "lamp-deposit", "lamp"]);
});

test("a checkpoint is spent, and a trace is read", async (release) => {
  using folder = await lockedShop(release);
  const outputs = ["--human-checkpoint-out", "checkpoint.json", "--trace-out", "trace.json", ...JSON_OUT];
  const paused = JSON.parse(await folder.released(["run", ...LOCKED, ...ORDER, ...outputs], { status: 3 }));
  folder.write("decisions.json", { [paused.pending_approvals[0].approval_ref]: "approved" });

  const resume = ["--human-resume-checkpoint", "checkpoint.json", "--human-decisions", "decisions.json"];
  assert.equal(JSON.parse(await folder.today(["run", ...LOCKED, ...resume, ...JSON_OUT])).result, paid("lamp"));
  assert.deepEqual(folder.ledger(), ["lamp-deposit", "lamp"]);
  assert.match(await folder.today(["inspect", "trace.json"]), /Signed[^]*Pay/);
});

test("a project, its run plans and its lock are still current", async (release) => {
  using folder = new Upgraded(release);
  await folder.released(["init"]);
  await folder.released(["prepare", "--mode", "write"]);
  await folder.released(["supply-chain", "generate", "--project", "."]);
  await folder.released(["supply-chain", "approve", "--project", ".", "--by", "release-team"]);
  const run = ["run", "--project", ".", "--profile", "prod"];
  const greeting = await folder.released(run);

  assert.equal(await folder.today(run), greeting);
  await folder.today(["prepare", "--mode", "check"]);
  await folder.today(["supply-chain", "validate", "--project", "."]);
  await folder.today(["handler", "test"]);
});

test("an imported MCP tool keeps its digest, and a client gets the result that it waited for", async (release) => {
  const inputSchema = {
    type: "object",
    properties: { b: { type: "string" }, a: { type: "string" } },
    required: ["b", "a"],
  };
  using folder = new Upgraded(release, {
    "server.mjs": Deno.readTextFileSync(join(release, "tests/mcp/unruly_server.mjs")),
    "server.json": { tools: [{ name: "count", description: "Counts", inputSchema }] },
  });
  await folder.released(["mcp", "import", "--module", "s", "--", "node", "server.mjs"]);
  // The changelog's step: the server keeps its files beside the manifest.
  const manifest = folder.json("s.manifest.json");
  for (const each of Object.values(manifest.servers ?? manifest.bindings)) each.sandbox = { required: false };
  folder.write("s.manifest.json", manifest);
  folder.write("s.tb", `${folder.read("s.tb")}    human.approve\n`);
  const offer = ["s.tb", "--manifest", "s.manifest.json", "--expose-module", "s"];
  const call = { name: "count", arguments: { a: "1", b: "2" } };
  let runId;
  {
    await using client = await folder.connect(folder.releasedTouba, offer);
    client.callTool(call).catch(() => {});
    const listed = () => folder.released(["runs", "list"]);
    await until(async () => /waiting|paused|approval/i.test(await listed()), "the call waits");
    [runId] = (await listed()).match(/[0-9a-f-]{36}/);
  }
  await using client = await folder.connect(TOUBA, offer);
  await folder.approveCall(runId);
  const { _meta, structuredContent } = await client.callTool(call);
  assert.deepEqual([_meta["touba/run_id"], structuredContent], [runId, { result: "1" }]);
  assert.equal(folder.read("calls").split("\n").length, 2);
});

test("a served run keeps its initiator and idempotency key, and an identity decides it", async (release) => {
  using folder = await lockedShop(release);
  const env = { TOKEN: "server-token-0123456789", SHOP_TOKEN: "shop-token-0123456789" };
  const profile = folder.json("secrets.json");
  profile.secrets.SHOP_TOKEN = { source: "env", name: "SHOP_TOKEN" };
  folder.write("secrets.json", profile);
  folder.write("identities.json", {
    identities_version: "touba-identities-v1",
    identities: { SHOP_TOKEN: { name: "shop" } },
  });

  async function serve(touba) {
    const flags = [
      "--port",
      "0",
      "--auth-token-env",
      "TOKEN",
      "--identities",
      "identities.json",
      "--expose",
      "Signed",
    ];
    const child = folder.spawn([...touba, "serve", ...LOCKED, ...flags], { env });
    const stdout = child.stdout.getReader();
    const origin = new TextDecoder().decode((await stdout.read()).value).match(/http:\S+/)[0];
    const headers = { authorization: `Bearer ${env.SHOP_TOKEN}`, "idempotency-key": "order-1" };
    return {
      send: async (path, body) =>
        await (await fetch(origin + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) }))
          .json(),
      async [Symbol.asyncDispose]() {
        child.kill();
        await Promise.all([child.status, stdout.cancel(), child.stderr.cancel()]);
      },
    };
  }

  const order = { entry: "Signed", inputs: { item: "lamp" } };
  let paused;
  {
    await using server = await serve(folder.releasedTouba);
    paused = await server.send("/runs?wait=true", order);
  }
  {
    await using server = await serve(TOUBA);
    assert.equal((await server.send("/approvals")).error.code, "RightRequired");
  }
  // The changelog's step for an identity that had no list of rights.
  const identities = { SHOP_TOKEN: { name: "shop", may: ["start", "read", "decide"] } };
  folder.write("identities.json", { ...folder.json("identities.json"), identities });
  await using server = await serve(TOUBA);
  assert.equal((await server.send("/runs", order)).run_id, paused.run_id);
  const [approval] = (await server.send("/approvals")).approvals;
  assert.deepEqual([approval.run_id, approval.initiator], [paused.run_id, "shop"]);
  await server.send(`/runs/${paused.run_id}/decisions`, { id: approval.id, decision: "approved" });
  await until(async () => (await server.send(`/runs/${paused.run_id}`)).result === paid("lamp"), "the run has ended");
  assert.deepEqual(folder.ledger(), ["lamp-deposit", "lamp"]);
});
