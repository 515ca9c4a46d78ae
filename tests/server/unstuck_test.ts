/** What a server does, and says, so that no run stays stuck unnoticed. */
import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { RunRecords } from "../../src/host/run_records.ts";
import { outageBackoffMs } from "../../src/host/outage_backoff.ts";
import { SignedIn } from "../console/signed_in.ts";
import { BoundProgram, NO_EFFECT, SECRET, WRITE } from "../support/bound_program.ts";
import { until } from "../support/touba.ts";
import { RunningServer, TOKEN } from "./running_server.ts";

const SOURCE = `type Receipt
    id is Text
tool Pay
    takes label as Text
    gives Receipt
tool Look
    description "Looks."
    gives Text
agent Clerk
    responsibility "Works."
    gives Text
    uses Look
    callable_by strategy Ask
strategy Ask
    gives Text
    uses Clerk
    do
        Clerk
            into answer
        give answer
strategy Main
    takes label as Text
    gives Text
    uses Pay
    do
        human.approve
            with context as label
            into verdict
        Pay
            with label as label
            into receipt
        give receipt.id
skill Broken
    do
        fail
            with code as "NoLuck"
            with message as "private words"
`;
const FLAGS = ["t.tb", "--manifest", "m.json", "--expose", "Main", "Ask", "Broken"];

function desk(source = SOURCE, manifest = {}) {
  return new BoundProgram(source, {
    Pay: { answer: 'return ok({ id: "p-1", fee: 2 })', max_payload_bytes: 1000, ...WRITE },
    Look: { answer: "process.exit(1)", ...NO_EFFECT },
  }, manifest);
}

const start = async (server, entry, inputs = {}) => (await server.post("/runs?wait=true", { entry, inputs })).json;

Deno.test("a dry run names the waiting runs that a deployment would break, and an added field breaks none", async () => {
  using folder = desk();
  let waiting;
  {
    await using server = await RunningServer.start(folder, FLAGS);
    waiting = await start(server, "Main", { label: "rent" });
  }
  const deploy = (source) => folder.write("t.tb", `module t\n\n${source}`);
  const dryRun = (flags = FLAGS) => folder.touba(["serve", ...flags, "--dry-run"]);
  deploy(SOURCE.replace("id is Text", "key is Text").replace("receipt.id", "receipt.key"));
  const renamed = await dryRun(FLAGS.filter((flag) => flag !== "Main"));
  assert.equal(renamed.code, 1, renamed.stderr);
  assert.match(renamed.stdout, RegExp(`${waiting.run_id}[^]*Main is no longer offered[^]*Pay no longer gives`));

  deploy(SOURCE.replace("id is Text", "id is Text\n    fee is Int"));
  folder.rebind("Pay", { payload_constraints: { output: { fee: { max: 5 } } } });
  const added = await dryRun();
  assert.equal(added.code, 0, added.stdout + added.stderr);
  await using server = await RunningServer.start(folder, FLAGS);
  const decision = { id: waiting.pending_approvals[0].id, decision: "approved" };
  const { json } = await server.post(`/runs/${waiting.run_id}/decisions?wait=true`, decision);
  assert.equal(json.result, "p-1", server.log);
});

Deno.test("a dry run names only the runs whose arguments or initiator the new files would refuse", async () => {
  using folder = desk();
  folder.rebind("Pay", { approval_policy: {} });
  const identities = (identities) => folder.write("i.json", { identities_version: "touba-identities-v1", identities });
  identities({ API_KEY: { name: "app" } });
  const flags = [...FLAGS, "Pay", "--identities", "i.json", "--secrets", "s.json"];
  await using server = await RunningServer.start(folder, flags);
  const rent = await start(server, "Pay", { label: "rent" });
  const { json: tea } = await server.post("/runs?wait=true", { entry: "Pay", inputs: { label: "tea" } }, {
    token: SECRET,
  });
  await server.stop("SIGTERM");
  async function broken() {
    const { code, stdout, stderr } = await folder.touba(["serve", ...flags, "--dry-run"]);
    return [code, ...(stdout + stderr).match(/(?<=^ {2})[\da-f-]{36}$|(?<=because |error\[)\w+/gm) ?? []];
  }
  assert.deepEqual(await broken(), [0]);
  folder.rebind("Pay", { payload_constraints: { input: { label: { max_length: 3 } } } });
  assert.deepEqual(await broken(), [1, rent.run_id, "ToolPayloadConstraintViolation"]);
  folder.rebind("Pay", { payload_constraints: undefined });
  identities({});
  assert.deepEqual(await broken(), [1, tea.run_id, "CallerWithdrawn"]);
  folder.write("i.json", "{");
  assert.deepEqual(await broken(), [1, "InvalidIdentitiesFile"]);
});

Deno.test("a write whose result was refused is given a corrected one in the console", async () => {
  using folder = desk();
  await using server = await RunningServer.start(folder, FLAGS);
  const { run_id, pending_approvals: [approval] } = await start(server, "Main", { label: "rent" });
  // The handler gives a field that the program does not declare.
  const { json } = await server.post(`/runs/${run_id}/decisions?wait=true`, { id: approval.id, decision: "approved" });
  assert.equal(json.reason, "ToolOutputSchemaInvalid");

  const operator = await SignedIn.withToken(server.url, TOKEN);
  const { text } = await operator.get(`/runs/${run_id}`);
  assert.match(text, /Result missing/);
  assert.doesNotMatch(text, /It did not/);
  const { id } = json.resolvable_effects[0];
  await operator.post(`/runs/${run_id}/resolve`, { id, outcome: "applied", result: '{"id": "p-1"}' });
  await until(async () => (await server.get(`/runs/${run_id}`)).result === "p-1", "the run ends");
  assert.deepEqual(folder.calls, ["Pay(rent)"]);
});

Deno.test("a dry run warns of a webhook that accepts more than the tool that it feeds, and makes no journal", async () => {
  const trigger = `trigger Hook
    on request POST "/hook"
    runs strategy Main
    with label as payload.label
    limits
        max_runs_per_day as 10
        timeout_ms as 1000
`;
  for (const [max_bytes, isWarned] of [[5000, true], [1000, false]]) {
    using folder = desk(SOURCE + trigger, {
      triggers: { "trigger:t/Hook": { enabled: true, payload: { max_bytes } } },
    });
    const { code, stderr } = await folder.touba(["serve", ...FLAGS, "--dry-run"]);
    assert.deepEqual([code, /Hook accepts \d+ bytes, and feeds Pay/.test(stderr)], [0, isWarned], stderr);
    assert.ok(!folder.files().some((file) => file.includes("runs.sqlite")));
  }
});

Deno.test("a server resumes after a model's outage, logs a bug that the agent got past, and tells of a failed run", async () => {
  const notices = [];
  await using chat = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    notices.push((await request.json()).text);
    return new Response("ok");
  });
  using folder = desk();
  folder.write(
    "provider.mjs",
    `let calls = 0;
    export default Object.assign(({ step_index }) => {
      if (calls++ === 0) throw new Error("down");
      return step_index === 0 ? { target_ref: "tool:t/Look" } : { action: "answer_directly", result: "done" };
    }, { recovery: true });`,
  );
  const env = { CHAT_URL: `http://127.0.0.1:${chat.addr.port}/`, CHAT_KEY: btoa("a key that signs notices") };
  const flags = [...FLAGS, "--notice-url-env", "CHAT_URL", "--notice-secret-env", "CHAT_KEY"];
  await using server = await RunningServer.start(folder, [...flags, "--agent-decision-provider", "provider.mjs"], {
    env,
  });
  const { run_id, reason } = await start(server, "Ask");
  assert.equal(reason, "AgentDecisionProviderUnavailable");
  await until(async () => (await server.get(`/runs/${run_id}`)).result === "done", "the run is resumed");
  await until(() => server.log.includes("agent went on"), "the bug is logged");
  assert.match(server.log, /ToolHandlerNonZeroExit/);

  const broken = await start(server, "Broken");
  await until(() => notices.length > 0, "the notice arrives");
  assert.deepEqual(notices, [`Broken failed with ${broken.reason}: ${server.url}/console/runs/${broken.run_id}`]);

  // A run whose program the journal has lost cannot go on under the next deployment.
  const waiting = await start(server, "Main", { label: "rent" });
  await server.stop("SIGTERM");
  const journal = new DatabaseSync(folder.path(".touba/state/runs.sqlite"));
  journal.exec("DELETE FROM programs");
  journal.close();
  folder.write("t.tb", `# A deploy.\n${folder.read("t.tb")}`);
  await using _next = await RunningServer.start(folder, flags, { env });
  const isStuck = (text) => text.startsWith("Main is stuck with RunAirMismatch") && text.endsWith(waiting.run_id);
  await until(() => notices.some(isStuck), "the stuck run is told of");
});

Deno.test("a server that gives up on a model's outage sends one notice, and the run can still be resumed", async () => {
  const notices = [];
  await using chat = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    notices.push((await request.json()).text);
    return new Response("ok");
  });
  using folder = desk();
  folder.write("provider.mjs", 'export default () => { throw new Error("down"); };');
  const env = { CHAT_URL: `http://127.0.0.1:${chat.addr.port}/`, CHAT_KEY: btoa("a key that signs notices") };
  const flags = [...FLAGS, "--notice-url-env", "CHAT_URL", "--notice-secret-env", "CHAT_KEY"];
  await using server = await RunningServer.start(folder, [...flags, "--agent-decision-provider", "provider.mjs"], {
    env,
  });
  const { run_id } = await start(server, "Ask");
  // A resume by hand counts as a try, which saves waiting for the server's own.
  await until(async () => {
    const { runs: [{ phase, wake_at }] } = await server.get("/runs");
    if (phase === "resumable" && wake_at === null) return true;
    await server.post(`/runs/${run_id}/resume?wait=true`, {});
  }, "the server has given up");
  const { trace } = await server.get(`/runs/${run_id}`);
  assert.equal(trace.events.filter(({ kind }) => kind === "run_completed").length, 15);
  await until(() => notices.length > 0, "the notice arrives");
  assert.deepEqual(notices, [`Ask failed with AgentDecisionProviderUnavailable: ${server.url}/console/runs/${run_id}`]);
});

Deno.test("the wait after an outage doubles, starts again after progress, and ends", () => {
  const failures = (count) => Array(count).fill({ kind: "run_completed" });
  const seconds = (events) => 2 ** Math.floor(Math.log2(outageBackoffMs(events) / 1000));
  assert.deepEqual([1, 2, 5].map((count) => seconds(failures(count))), [2, 4, 32]);
  assert.equal(seconds([...failures(9), { kind: "call_completed" }, ...failures(1)]), 2);
  assert.equal(outageBackoffMs(failures(15)), undefined);
});

Deno.test("an operator lists and clears marks over HTTP, and nobody else does", async () => {
  using folder = desk(SOURCE, { untrusted_data: {} });
  folder.write("identities.json", {
    identities_version: "touba-identities-v1",
    identities: { API_KEY: { name: "app" } },
  });
  const records = RunRecords.open(folder.path(".touba/state/runs.sqlite"));
  await records.marks.set("app", { kind: "tool", ref: "tool:t/Look" });
  await records.close();
  await using server = await RunningServer.start(folder, [
    ...FLAGS,
    "--identities",
    "identities.json",
    "--secrets",
    "s.json",
  ]);
  const { marks: [{ identity, since, source }] } = await server.get("/marks");
  assert.deepEqual([identity, source.ref], ["app", "tool:t/Look"]);
  assert.equal((await server.ask("GET", "/marks", { token: SECRET })).status, 403);
  assert.equal((await server.post("/marks/clear", { identity }, { token: SECRET })).status, 403);
  assert.equal((await server.post("/marks/clear", { identity, since: "2020-01-01T00:00:00Z" })).code, "MarkNotFound");
  assert.deepEqual((await server.post("/marks/clear", { identity, since })).json, { marks: [] });
});
