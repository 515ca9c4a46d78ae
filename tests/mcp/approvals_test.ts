import assert from "node:assert/strict";
import { until } from "../support/touba.ts";
import { shop } from "./shop.ts";

const ACCOUNTS = { payee: "accounts", cents: 120 };
const YES = { action: "accept", content: { approve: true } };
const MODERN = { pin: "2026-07-28" };

async function operate(folder, ...words) {
  const { code, stderr } = await folder.touba(["runs", ...words]);
  assert.ok(code === 0 || words[0] === "reject", stderr);
}

Deno.test("a paused call is repeated for its state, then once for its result, across restarts", async () => {
  using folder = shop();
  let runId;
  {
    await using touba = await folder.serve();
    const paused = await touba.call("Pay", ACCOUNTS);
    runId = paused.runId;
    assert.deepEqual([paused.isError, paused.content.length], [true, 1]);
    assert.match(paused.text, new RegExp(`^human_approval_pending: run ${runId} `));
    assert.doesNotMatch(paused.text, /touba runs|approval-|accounts/);
    await until(() => touba.stderr.includes(`touba runs approve ${runId}`), "the command is on stderr");
    assert.ok(touba.stderr.includes(`--state ${folder.path(".touba/state/runs.sqlite")}`));
    assert.equal((await touba.call("Pay", { cents: 120, payee: "accounts" })).runId, runId);
    assert.notEqual((await touba.call("Pay", { ...ACCOUNTS, cents: 121 })).runId, runId);
  }
  await using touba = await folder.serve();
  assert.equal((await touba.call("Pay", ACCOUNTS)).runId, runId);
  assert.deepEqual(folder.ledger(), []);

  await operate(folder, "approve", runId);
  const repeats = await Promise.all([touba.call("Pay", ACCOUNTS), touba.call("Pay", ACCOUNTS)]);
  const [done, again] = repeats[0].runId === runId ? repeats : repeats.toReversed();
  assert.deepEqual([done.runId, done.structuredContent], [runId, { result: 120 }]);
  assert.match(again.text, /^human_approval_pending/);
  assert.deepEqual(folder.ledger(), ["accounts"]);

  await operate(folder, "reject", again.runId);
  assert.match((await touba.call("Pay", ACCOUNTS)).text, /^human_approval_rejected/);
  assert.deepEqual(folder.ledger(), ["accounts"]);
});

Deno.test("a call does not inherit a run that was pruned, or one made under other files", async () => {
  using folder = shop();
  await using touba = await folder.serve();
  const { runId } = await touba.call("Pay", ACCOUNTS);
  await using other = await folder.serve({}, ["--expose", "Pay", "--as", "someone"]);
  assert.notEqual((await other.call("Pay", ACCOUNTS)).runId, runId);
  await operate(folder, "approve", runId);
  await operate(folder, "prune", "--older-than", "0d");
  const after = await touba.call("Pay", ACCOUNTS);
  assert.match(after.text, /^human_approval_pending/);
  assert.notEqual(after.runId, runId);
});

for (const mode of ["legacy", MODERN]) {
  const revision = mode.pin ?? "2025";

  Deno.test(`a form approves one call, and only with a yes in it (${revision})`, async () => {
    using folder = shop();
    const forms = [];
    const outcomes = [
      [{ action: "accept", content: { approve: false } }, /^human_approval_rejected/],
      [{ action: "decline" }, /^human_approval_pending/],
      [{ action: "cancel" }, /^human_approval_pending/],
      [{ action: "accept", content: {} }, /^human_approval_pending/],
      [YES, /^{"result":120}$/],
      [YES, /^{"result":120}$/],
    ];
    const runs = [];
    for (const [given, expected] of outcomes) {
      const waitMs = given.content?.approve === undefined ? 0 : 45_000;
      await using touba = await folder.serve({ mode, waitMs, onForm: (form) => (forms.push(form), given) });
      const { text, runId } = await touba.call("Pay", ACCOUNTS);
      assert.match(text, expected);
      runs.push(runId);
      await until(() => forms.length === runs.length, "the form has been shown");
    }
    assert.deepEqual(runs.map((id) => runs.indexOf(id)), [0, 1, 1, 1, 1, 5]);
    assert.equal(forms.length, outcomes.length);
    assert.match(forms[0].message, /^Approve Pay on accounts .*\n{"payee":"accounts","cents":120}$/);
    assert.deepEqual(folder.ledger(), ["accounts", "accounts"]);
  });

  Deno.test(`ask is a form too, and an approval that needs a role is not (${revision})`, async () => {
    using folder = shop();
    const asked = [];
    function onForm({ message }) {
      asked.push(message.replace("Approve ", "").split(" ")[0]);
      return message === "Whom?" ? { action: "accept", content: { answer: "bo" } } : YES;
    }
    await using patient = await folder.serve({ mode, onForm, waitMs: 45_000 });
    await using touba = await folder.serve({ mode, onForm });
    assert.deepEqual((await patient.call("PayWhom")).structuredContent, { result: 5 });
    const { text, runId } = await touba.call("Wire", ACCOUNTS);
    assert.match(text, /^human_approval_pending/);
    assert.deepEqual([asked, folder.ledger()], [["Whom?", "PayWhom"], ["bo"]]);
    await operate(folder, "approve", runId, "--as", "chidi", "--role", "finance");
    assert.deepEqual((await touba.call("Wire", ACCOUNTS)).structuredContent, { result: 120 });
  });
}

Deno.test("a call cannot bring a yes that nobody asked for, or one given for other arguments", async () => {
  using folder = shop();
  await using touba = await folder.serve({ mode: MODERN, onForm: () => assert.fail("forms are returned by hand") });
  const send = (args, rest) =>
    touba.client.callTool({ name: "Pay", arguments: args, ...rest }, { allowInputRequired: true });
  const { requestState, inputRequests } = await send(ACCOUNTS);
  const inputResponses = { [Object.keys(inputRequests)[0]]: YES };
  await send(ACCOUNTS, { inputResponses });
  await send(ACCOUNTS, { inputResponses, requestState: crypto.randomUUID() });
  const { requestState: ticket } = await send({ ...ACCOUNTS, payee: "eve" }, { inputResponses, requestState });
  assert.deepEqual(folder.ledger(), []);
  for (let use = 0; use < 2; use++) await send({ ...ACCOUNTS, payee: "eve" }, { inputResponses, requestState: ticket });
  assert.deepEqual(folder.ledger(), ["eve"]);
});

Deno.test("without forms, a question waits for the operator, and an approval expires", async () => {
  using folder = shop();
  await using touba = await folder.serve();
  const { text, runId } = await touba.call("PayWhom");
  assert.match(text, /^user_input_pending/);
  await folder.touba(["runs", "answer", runId, "bo"]);
  assert.match((await touba.call("PayWhom")).text, new RegExp(`^human_approval_pending: run ${runId}`));
  await until(async () => /^human_approval_expired/.test((await touba.call("Brief")).text), "it has expired", 20_000);
});
