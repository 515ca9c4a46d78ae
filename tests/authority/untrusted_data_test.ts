import assert from "node:assert/strict";
import { untrusted } from "../../src/core/authority/trust/labels.ts";
import { Database } from "../../src/platform/journal/database.ts";
import { SqliteToolUsage } from "../../src/platform/journal/tool_usage.ts";
import { programReport } from "../../src/tooling/inspect/authority/program_report.ts";
import { renderText } from "../../src/tooling/inspect/render_text.ts";
import { BoundProgram, NO_EFFECT, payloads } from "../support/bound_program.ts";
import { fails, Gated, READ, TRUSTED_READ } from "./gated.ts";

const TOOLS = `tool Read
    takes id as Text
    gives Text
tool Send
    takes to as Text, body as Text
tool Fetch
    takes url as Text
    requires network
`;
const ASK = { untrusted_data: { action: "ask" } };
const REFUSE = { untrusted_data: { action: "refuse", inputs: ["ticket"] } };
const EVIL = "x@evil.example";
const BINDINGS = {
  Read: { ...READ, answer: () => EVIL },
  Send: { trust: { targets: ["to"] } },
  Fetch: { ...READ, grants: ["network"] },
};

const main = (...lines) =>
  `${TOOLS}skill Main\n    takes ticket as Text\n    uses Read\n    uses Send\n    uses Fetch\n    do\n${
    lines.join("\n").replace(/^/gm, "        ")
  }\n`;
const read = (id = '"1"') => `Read\n    with id as ${id}\n    into text`;
const send = (to, body = '"hello"') => `Send\n    with to as ${to}\n    with body as ${body}`;
const PAUSE = 'ask\n    with prompt as "go on?"\n    into reply';
const TICKET = { ticket: "t" };

async function reasonOf(source, changes = {}, manifest = REFUSE) {
  const gated = new Gated(source, BINDINGS, manifest);
  for (const [name, keys] of Object.entries(changes)) gated.rebind(name, keys);
  const { reason } = await gated.start(TICKET);
  if (reason !== "completed") assert.ok(!gated.calls.some((call) => /^(Send|Fetch)/.test(call)));
  return reason;
}

Deno.test("what is untrusted, which calls act, and which arguments count", async () => {
  const picked = `for known in ["a@acme.example", "${EVIL}"]\n    if known == text\n${
    send("known").replace(/^/gm, "        ")
  }`;
  const fetch = "Fetch\n    with url as text";
  const allow = (...hosts) => ({ Send: { trust: { targets: ["to"], allow: [{ to: { hosts } }] } } });
  const refused = [
    [main(read(), send("text"))],
    [main(read(), send('f"{text}.org"'))],
    [main(send("ticket"))],
    [main(read(), send('join(["a" for letter in split(text, "")], "")'))],
    [main(read("ticket"), send("text")), { Read: TRUSTED_READ }],
    [main(read(), send('"a"', "text")), { Send: { trust: undefined } }],
    [main(read(), send("text")), allow("acme.example")],
    [main(read(), fetch), { Fetch: { trust: { targets: ["url"] } } }],
    [main(read(), "    on failure handler as failure\n        bind text as Text = failure.code", send("text")), {
      Read: { answer: () => fails() },
    }],
  ];
  const allowed = [
    [`type Pair\n    key is Text\n    value is Text\n${
      main(read(), 'bind pair as Pair = record Pair { key as text, value as "a" }', send("pair.value"))
    }`],
    [main(read(), send('"a"', "text"))],
    [main(read(), send("text")), { Read: TRUSTED_READ }],
    [main(read(), picked)],
    [main(read(), send("text")), allow("*.example")],
    [main(read(), fetch)],
    [main(read(), send("text")), {}, {}],
  ];
  for (const each of refused) assert.equal(await reasonOf(...each), "UntrustedDataReachesTool", each[0]);
  for (const each of allowed) assert.equal(await reasonOf(...each), "completed", each[0]);
});

Deno.test("a misspelt target, condition or input is refused, since it would guard nothing", async () => {
  const source = main(read(), send("text"));
  const typos = [{ trust: { targets: ["too"] } }, { trust: { allow: [{ to: { max: 1 } }] } }, {
    rate_limit: { per: "1d", sum: { to: 1 } },
  }];
  for (const Send of typos) assert.equal(await reasonOf(source, { Send }), "InvalidToolBindingManifest");
  const { errors } = await new Gated(source, BINDINGS, { untrusted_data: { inputs: ["tiket"] } }).start(TICKET);
  const inner =
    'agent Clerk\n    responsibility "Works."\n    takes note as Text\n    gives Text\n    callable_by strategy a.b.C\n';
  const ofAgent = await new Gated(source + inner, BINDINGS, { untrusted_data: { inputs: ["note"] } }).start(TICKET);
  assert.equal(ofAgent.reason, "InvalidToolBindingManifest");
  assert.deepEqual([errors[0].code, errors[0].help], ["InvalidToolBindingManifest", 'did you mean "ticket"?']);
});

Deno.test("an approval names the result that made it necessary, covers one call, and clears nothing", async () => {
  const manifest = { untrusted_data: { approval_policy: { role: "security" } } };
  const gated = new Gated(main(read(), send("text"), send("text")), BINDINGS, manifest);
  gated.rebind("Send", { approval_policy: { role: "mail" } });
  const first = await gated.start(TICKET);
  const [{ policy, causes, context }] = first.pending_approvals;
  assert.deepEqual([policy, context], [{ role: ["mail", "security"] }, { to: EVIL, body: "hello" }]);
  const sources = [{ kind: "tool", ref: "tool:t/Read", call_id: "r:1.1" }];
  assert.deepEqual(causes, [{ kind: "untrusted_data", targets: ["to"], sources }]);
  assert.deepEqual(payloads(first, "untrusted_data_reached_tool"), [
    { tool_ref: "tool:t/Send", targets: ["to"], source_refs: ["tool:t/Read"] },
  ]);
  const second = await gated.approve(first);
  assert.deepEqual([second.reason, gated.calls.length], ["human_approval_pending", 2]);
});

Deno.test("an edited manifest does not relabel a run's past", async () => {
  async function afterEdit(to, before, edit) {
    const gated = new Gated(main(read(), PAUSE, send(to)), BINDINGS, before.manifest ?? REFUSE);
    gated.rebind("Read", before.Read ?? {});
    const { pending_interactions: [{ id }] } = await gated.start(TICKET);
    gated.records.set(id, '"yes"');
    edit(gated);
    return (await gated.resume()).reason;
  }
  const stopped = "UntrustedDataReachesTool";
  assert.equal(await afterEdit("text", {}, (gated) => gated.rebind("Read", TRUSTED_READ)), stopped);
  assert.equal(
    await afterEdit("text", { Read: TRUSTED_READ }, (gated) => gated.rebind("Read", { trust: {} })),
    "completed",
  );
  assert.equal(
    await afterEdit("ticket", {}, (gated) => gated.rest = { untrusted_data: { action: "refuse" } }),
    stopped,
  );
  assert.equal(await afterEdit("text", { manifest: {} }, (gated) => gated.rest = REFUSE), stopped);
});

Deno.test("a call with no argument asks once a model that led to it has seen untrusted data", async () => {
  const gated = new Gated("tool Wipe\nskill Main\n    uses Wipe\n    do\n        Wipe\n", { Wipe: {} }, ASK);
  assert.equal((await gated.start()).reason, "completed");
  const steered = await gated.start({}, { steered_by: untrusted({ kind: "client", ref: "ana" }) });
  assert.deepEqual(steered.pending_approvals[0].causes[0].targets, []);
});

Deno.test("a result says which untrusted data it discloses", async () => {
  const disclosed = async (last) =>
    (await new Gated(main(read(), last), BINDINGS, ASK).start(TICKET)).untrusted?.[0].ref;
  assert.equal(await disclosed("give text"), "tool:t/Read");
  assert.equal(await disclosed('show\n    with message as text\ngive "done"'), "tool:t/Read");
  assert.equal(await disclosed('give "done"'), undefined);
});

Deno.test("inspect lists each path with its guard, and points out what guards nothing", async () => {
  const gated = new Gated(main(read(), send("text", "ticket"), "Fetch\n    with url as text"), BINDINGS, REFUSE);
  const report = async () => renderText(programReport(gated.program, await gated.manifest()));
  const text = await report();
  assert.match(text, /the result of Read +Main +Send: to +! refused/);
  assert.doesNotMatch(text, /the input ticket +Main/);
  assert.match(text, /Fetch +! a way out +it can reach any host and names no trust.targets/);

  gated.rebind("Send", { trust: { targets: ["to", "body"], allow: [{ to: { hosts: ["acme.example"] } }] } });
  assert.match(await report(), /Send: to +! refused\n +unless to hosts \["acme.example"\]/);
  assert.match(await report(), /the input ticket +Main +Send: body +! refused\n(?! +unless)/);
  gated.rest = {};
  assert.match(await report(), /Send +! unguarded +its trust does nothing/);
});

const REFUND = `tool Refund
    takes cents as Int
skill Main
    takes amounts as List of Int
    uses Refund
    do
        parallel Refund
            each cents in amounts
            with cents as cents
            max_concurrency 4
            max_items 9
`;

Deno.test("unless skips the binding's policy, and never the source's", async () => {
  const Refund = { approval_policy: { role: "finance", unless: [{ cents: { min: 1, max: 4999 } }] } };
  const policies = async (source) =>
    (await new Gated(source, { Refund }).start({ amounts: [4999, 5000, -9000] })).pending_approvals
      .map(({ context, policy }) => [context.cents, policy.role]);
  assert.deepEqual(await policies(REFUND), [[5000, "finance"], [-9000, "finance"]]);
  assert.deepEqual((await policies(REFUND.replace("Int\n", "Int\n    human.approve\n")))[0], [4999, undefined]);
});

Deno.test("a rate limit holds across runs and branches: past it a call asks, or with no policy is refused", async () => {
  const rate_limit = { calls: 5, per: "1d", sum: { cents: 100 } };
  using program = new BoundProgram(REFUND, { Refund: { answer: "return ok(null)", ...NO_EFFECT, rate_limit } });
  const refund = (...amounts) => program.run({ inputs: { amounts } });
  const split = await refund(40, 40, 40);
  assert.deepEqual([split.reason, program.calls.length], ["ToolRateLimitExceeded", 2]);
  assert.match(split.errors[0].message, /a sum of 100 in cents per 1d/);
  assert.equal((await refund(-30)).reason, "ToolRateLimitExceeded");
  assert.equal((await refund(20)).reason, "completed");

  program.rebind("Refund", { approval_policy: { unless: [{}] }, rate_limit: { calls: 3, per: "1d" } });
  const { run_id, pending_approvals } = await refund(1);
  assert.deepEqual(pending_approvals[0].causes, [{ kind: "rate_limit", limit: "3 calls per 1d" }]);
  const approved = await program.report("runs", "approve", run_id);
  assert.deepEqual([approved.reason, program.calls.length], ["completed", 4]);
  assert.equal((await program.run({ inputs: { amounts: [1] }, state: "none" })).reason, "RateLimitNeedsJournal");
});

Deno.test("a rate limit counts a call once, and only within its period", async () => {
  using program = new BoundProgram(REFUND);
  const database = new Database(program.path("runs.sqlite"));
  const usage = new SqliteToolUsage(database);
  const seenAt = async (call_id, at) => {
    const claim = { tool_ref: "t", call_id, at, periodMs: 1000, amounts: new Map([["a.b", 7]]) };
    const { used } = await usage.claim(claim, (used) => ({ kind: "allow", used }));
    return used && [used.calls, used.amounts.get("a.b")];
  };
  assert.deepEqual(await seenAt("a", 0), [0, undefined]);
  assert.deepEqual(await seenAt("a", 10), undefined);
  assert.deepEqual(await seenAt("b", 999), [1, 7]);
  assert.deepEqual(await seenAt("c", 1000), [1, 7]);
  await database.close();
});

Deno.test("clearing a mark that is not set is MarkNotFound, and makes no journal", async () => {
  using program = new BoundProgram(REFUND);
  const { code, stderr } = await program.touba(["marks", "clear", "ana"]);
  assert.deepEqual([code, stderr.includes("MarkNotFound"), program.exists(".touba")], [1, true, false]);
});
