/** Workflow tests, written here as a user writes them, under Deno's own runner. */
import assert from "node:assert/strict";
import { ToubaHandlerError } from "../../sdk/mod.ts";
import { createScriptedDecisionProvider, startWorkflow, test } from "../../sdk/testing.ts";
import { COMMAND_VARIABLE } from "../../sdk/workflows/protocol.ts";
import { ok, PROJECT, refused } from "../project/fixtures.ts";
import { finish, Folder, TOUBA } from "../support/touba.ts";

const DRIVER = JSON.stringify({ argv: TOUBA, denoDir: Deno.env.get("DENO_DIR") });
Deno.env.set(COMMAND_VARIABLE, DRIVER);

const SOURCE = `module main

tool Mail
    description "Sends a mail"
    takes text as Text
    gives Text
    requires network, secret_read
    secrets MAIL_KEY

agent Writer
    responsibility "Send one mail"
    gives Text
    uses Mail
    callable_by strategy Delegate

strategy Remind
    gives Text
    uses Mail
    do
        for text in ["first", "second"]
            wait
                with ms as 259200000
            now
                into time
            Mail
                with text as f"{text} on {time.date}"
        give "done"

strategy Send
    gives Text
    uses Mail
    do
        ask
            with prompt as "What shall it say?"
            into text
        Mail
            with text as text
            into sent
        give sent

strategy Delegate
    gives Text
    uses Writer
    do
        Writer
            into sent
        give sent
`;

function desk(binding = {}) {
  const handler = { kind: "process", command: "deno", args: ["handlers/never_started.ts"] };
  return new Folder({
    "touba.project.json": PROJECT,
    "src/main.tb": SOURCE,
    "touba.manifest.json": {
      manifest_version: "touba-manifest-v1",
      bindings: {
        "tool:main/Mail": { handler, grants: ["network", "secret_read"], secrets: ["MAIL_KEY"], ...binding },
      },
      agent_secret_scopes: { "agent:main/Writer": ["MAIL_KEY"] },
    },
  });
}

async function send(folder, Mail, more = {}) {
  const run = await startWorkflow({ project: folder.root, entry: "Send", tools: Mail && { Mail }, ...more });
  assert.deepEqual(run.questions.map(({ prompt }) => prompt), ["What shall it say?"]);
  await run.answer("hello");
  return run;
}

const WRITE = { effect_contract: { kind: "external_write", retry_mode: "idempotency_key" } };

test("the clock stops at each wait on its way, and no file is left in the project", async () => {
  using folder = desk();
  const before = folder.files();
  const run = await startWorkflow({ project: folder.root, now: "2031-02-25T12:00:00Z", tools: { Mail: () => "sent" } });
  await run.advance({ days: 2, hours: 23, minutes: 59, seconds: 59, ms: 999 });
  assert.deepEqual([run.phase, run.calls], ["waiting", []]);
  assert.throws(() => run.result, /no result: wait_pending/);
  await run.advance({ days: 30 });
  assert.deepEqual(run.calls.map((call) => call.arguments.text), ["first on 2031-02-28", "second on 2031-03-03"]);
  assert.deepEqual([run.result, run.now.toISOString()], ["done", "2031-03-30T11:59:59.999Z"]);
  assert.deepEqual(folder.files(), before);
});

test("a fake is behind the gate: it never sees a call that the manifest refuses", async () => {
  for (
    const [binding, reason] of [
      [{ grants: ["secret_read"] }, /Grant/],
      [{ payload_constraints: { input: { text: { max_length: 4 } } } }, /ToolPayloadConstraintViolation/],
    ]
  ) {
    using folder = desk(binding);
    const run = await send(folder, () => "sent");
    assert.match(run.reason, reason);
    assert.deepEqual(run.calls, []);
  }
});

test("a retry's delay passes on the test's clock, under one effect id", async () => {
  using folder = desk({ ...WRITE, retry: { attempts: 2, delay_ms: 20_000 } });
  const effects = [];
  const run = await send(folder, ({ context }) => {
    if (effects.push(context.effect.effect_id) > 1) return context.env.MAIL_KEY.toUpperCase().slice(0, 3);
    throw new ToubaHandlerError("Busy", "503");
  }, { secrets: { MAIL_KEY: "abc-0123456789" } });
  assert.deepEqual([run.result, effects.length, new Set(effects).size], ["ABC", 2, 1]);
  assert.ok(run.now > new Date("2030-01-01T00:00:01Z"));
});

test("a test settles an unknown effect, and retries a failed call", async () => {
  using unsure = desk({ effect_contract: { kind: "external_write", retry_mode: "reconcile" } });
  const lost = await send(unsure, ({ context }) => {
    throw new ToubaHandlerError("Lost", "502", { effectReceipt: context.createEffectReceipt({ outcome: "unknown" }) });
  });
  assert.equal(lost.phase, "unresolved");
  await lost.resolve({ outcome: "applied", result: "by hand" });
  assert.equal(lost.result, "by hand");

  using reading = desk({ effect_contract: { kind: "none" } });
  let isUp = false;
  const failed = await send(reading, () => isUp ? "sent" : Promise.reject(new ToubaHandlerError("Down", "503")));
  assert.throws(() => failed.result, /ToolHandlerReportedError.*Down/);
  isUp = true;
  await failed.retry();
  assert.equal(failed.result, "sent");
});

test("a scripted model's mistake ends the run, unless it asks for recovery", async () => {
  using folder = desk();
  const script = [
    { target_ref: "tool:main/Mail", arguments: { text: 3 } },
    { target_ref: "tool:main/Mail", arguments: { text: "three" } },
    ({ observations }) => ({ action: "answer_directly", result: observations.at(-1).value }),
  ];
  const start = (model) =>
    startWorkflow({ project: folder.root, entry: "Delegate", model, tools: { Mail: () => "sent" } });
  const strict = await start(script);
  assert.match(strict.errors[0].message, /text/);
  assert.deepEqual(strict.calls, []);
  assert.equal((await start(createScriptedDecisionProvider(script, { recovery: true }))).result, "sent");
  await assert.rejects(start(script.slice(1, 2)), /no decision for Writer at step_index 1/);
});

test("before the first prepare, a test runs under the rule on untrusted data that prepare would write", async () => {
  using folder = new Folder({ "touba.project.json": PROJECT, "src/main.tb": SOURCE });
  const mail = { target_ref: "tool:main/Mail", arguments: { text: "hello" } };
  const model = [mail, mail, { action: "answer_directly", result: "done" }];
  const run = await startWorkflow({ project: folder.root, entry: "Delegate", model, tools: { Mail: () => "sent" } });
  assert.deepEqual([run.phase, run.calls.length], ["waiting", 1]);
});

test("a mistake in the test fails the test, and says what it is", async () => {
  using folder = desk();
  const project = folder.root;
  await assert.rejects(send(folder, undefined), /Mail, which needs a fake/);
  await assert.rejects(send(folder, ({ request }) => assert.equal(request, "other")), { code: "ERR_ASSERTION" });
  await assert.rejects(startWorkflow({ project, tools: { Mial: () => "" } }), /ToolNotFound[^]*did you mean Mail/);
  await assert.rejects(startWorkflow({ project, input: {} }), /no option input/);
  await assert.rejects(startWorkflow({ project, now: "soon" }), /now must be a date/);
  const run = await startWorkflow({ project });
  await assert.rejects(run.advance({ day: 3 }), /such as \{ days: 3 \}/);
  await assert.rejects(run.approve(), { code: "RunNotWaiting" });
  folder.write("src/main.tb", SOURCE.replace("gives Text", "gives Txet"));
  await assert.rejects(startWorkflow({ project }), /main\.tb:6/);
});

Deno.test("touba test fails when the program breaks, from any folder, and Node's runner can run the same test", async () => {
  using folder = new Folder();
  await ok(folder, "init app --handler-command node");
  folder.write("app/main.test.mjs", folder.read("app/tests/main.workflow.test.ts"));
  folder.write("app/other.test.ts", 'import "another-runner";');
  assert.match((await ok(folder, "test --project app")).stdout, /main\.test\.mjs[^]*3 passed, 0 failed/);
  const underNode = (env) => finish(folder.spawn(["node", "--test", "main.test.mjs"], { cwd: "app", env }));
  assert.equal((await underNode({ [COMMAND_VARIABLE]: DRIVER })).code, 0);
  assert.match((await underNode({ [COMMAND_VARIABLE]: '{"argv":["no-touba"]}' })).stdout, /no-touba did not start/);

  folder.write("app/src/main.tb", folder.read("app/src/main.tb").replace('"world"', '"moon"'));
  const broken = await folder.touba(["test", "app/tests"]);
  assert.equal(broken.code, 1);
  assert.match(broken.stdout, /Hi, moon[^]*FAILED +app.tests.main\.workflow\.test\.ts/);
});

Deno.test("one tool is tried alone under its real sandbox, with its logs, and never under a lock", async () => {
  using folder = new Folder();
  await ok(folder, "init --language deno");
  const handler = "handlers/main/greet.handler.ts";
  const body =
    '{ console.log("asked for", request); return request === "file" ? Deno.readTextFile("src/main.tb") : request; }';
  folder.write(handler, folder.read(handler).replace(/`.*`/, body));
  const tried = await ok(folder, 'test --tool Greet --inputs-json {"name":"reader"}');
  assert.equal(tried.stdout, '"reader"\n');
  assert.match(tried.stderr, /Greet.*asked for reader/);
  await refused(folder, 'test --tool Greet --inputs-json {"name":"file"}', "ToolHandlerSandboxAccessDenied");
  await refused(folder, "test --tool Greet --profile prod", "EntryOverrideRefused");
  await refused(folder, "test --tool Main", "ToolNotFound");
});
