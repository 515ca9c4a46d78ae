import assert from "node:assert/strict";
import { codeOf, gatewayFolder, READ, scripted } from "../mcp/gateway.ts";
import { edit } from "../mcp/support.ts";
import { BoundProgram } from "../support/bound_program.ts";
import { until } from "../support/touba.ts";
import { serveTeam, TOKENS } from "./team.ts";

const AT_ONCE = ["--approval-wait-ms", "0"];
const PENDING = "human_approval_pending";

async function notes() {
  const tools = { mail: READ, "*": { approval_policy: {} } };
  const folder = gatewayFolder({ s: scripted("s", { tools }) }, { s: { tools: ["mail", "write", "wipe"] } }, {
    untrusted_data: { action: "ask" },
  });
  await folder.mustPin();
  return folder;
}

const write = (touba, path) => touba.call("write", { path });
const passes = async (touba, path) => !(await write(touba, path)).isError;

Deno.test("a yes for this conversation covers that folder, also once untrusted data is read, and no other client", async () => {
  using folder = await notes();
  const forms = [];
  const onForm = (
    form,
  ) => (forms.push(form), { action: "accept", content: { approve: forms.length === 1, remember: "conversation" } });
  await using touba = await folder.serve({ onForm });
  await using other = await folder.serve({}, AT_ONCE);
  assert.ok(await passes(touba, "/srv/notes/a"));
  assert.deepEqual(forms[0].message.split("\n"), [
    "Approve write on /srv/notes/a (23 bytes)?",
    '{"path":"/srv/notes/a"}',
  ]);
  assert.match(
    forms[0].requestedSchema.properties.remember.description,
    /^write, when path under \["\/srv\/notes"\], even if/,
  );
  await touba.call("mail");
  assert.deepEqual([await passes(touba, "/srv/notes/deep/b"), forms.length], [true, 1]);
  for (let again = 0; again < 2; again++) {
    assert.equal(codeOf(await write(touba, "/srv/keys/a")), "human_approval_rejected");
  }
  assert.equal(codeOf(await touba.call("wipe", { path: "/srv/notes/a" })), "human_approval_rejected");
  assert.equal(codeOf(await write(other, "/srv/notes/a")), PENDING);
});

Deno.test("always edits the manifest, is in the audit, and takes effect at once in every gateway", async () => {
  using folder = await notes();
  await using touba = await folder.serve({}, AT_ONCE);
  await using other = await folder.serve({}, AT_ONCE);
  await other.call("mail");
  const waiting = await write(touba, "/srv/notes/a");
  const { run_id, approval_id } = waiting._meta["touba/pending"];
  assert.match(
    (await folder.touba(["runs", "show", run_id])).stdout,
    /--remember conversation or always .*\/srv\/notes/,
  );
  const approved = await folder.touba([
    "runs",
    "approve",
    run_id,
    "--approval",
    approval_id,
    "--remember",
    "always",
    "--as",
    "bo",
  ]);
  assert.equal(approved.code, 0, approved.stderr);
  assert.deepEqual(folder.json("touba.manifest.json").servers.s.tools.write.approval_policy.unless, [{
    path: { under: ["/srv/notes"] },
  }]);
  assert.deepEqual([
    await passes(other, "/srv/notes/b"),
    await passes(touba, "/srv/notes/c"),
    await passes(touba, "/srv/d"),
  ], [true, true, false]);
  assert.match(
    (await folder.touba(["audit", "--events"])).stdout,
    /"approval_remembered".*"scope":"always".*"by":"bo","via":"cli"/,
  );

  // Another edit that widens does not ride along with an answer.
  edit(folder, "touba.manifest.json", ({ servers }) => servers.s.tools.wipe = READ);
  await folder.touba(["runs", "approve", (await write(touba, "/srv/more/a")).runId, "--remember", "always"]);
  await until(() => touba.stderr.includes("waits for an operator"), "the change is held");
  assert.equal(codeOf(await touba.call("wipe")), PENDING);
});

Deno.test("a prompt that cannot show the arguments says so, with a link that opens them; a rejection's comment is told", async () => {
  using folder = await notes();
  const forms = [];
  await using touba = await folder.serve({ onForm: (form) => (forms.push(form), { action: "decline" }) });
  const calling = touba.call("write", { path: "/srv/a", content: "Dear reader. ".repeat(200) });
  await until(() => forms.length > 0, "the prompt is shown");
  const [headline, warning, link] = forms[0].message.split("\n");
  assert.deepEqual([headline, /do not fit/.test(warning), link.length < 80], [
    "Approve write on /srv/a (2.6 kB)?",
    true,
    true,
  ]);
  const { headers } = await fetch(link, { redirect: "manual" });
  const page = await fetch(new URL(headers.get("location"), link), {
    headers: { cookie: headers.get("set-cookie").split(";")[0] },
  });
  assert.match(await page.text(), /Dear reader/);
  await folder.touba(["runs", "reject", headers.get("location").split("/").at(-1), "--comment", "Use the template"]);
  assert.match((await calling).text, /^human_approval_rejected.*reason given was: Use the template$/);
});

Deno.test("a conversation that an application names has its own mark and its own answers", async () => {
  using folder = await notes();
  await using server = await serveTeam(folder, {
    ANA: { name: "app" },
    BO: { name: "bo", may: ["decide"] },
    CY: { name: "other" },
  });
  async function call(conversation, name, path, token = TOKENS.ANA) {
    const body = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: { path } } };
    const { text } = await server.ask("POST", "/mcp", { body, token, headers: { "touba-conversation": conversation } });
    return JSON.parse(text.match(/\{"jsonrpc".*/)[0]).result;
  }
  const said = ({ content }) => content[0].text;
  await call("one", "mail");
  const [one, two] = [await call("one", "write", "/a/b/c"), await call("two", "write", "/a/b/c")];
  assert.deepEqual([one, two].map((each) => said(each).includes("untrusted data")), [true, false]);
  assert.match((await folder.touba(["marks", "list"])).stdout, /^app#header:one /m);

  const { run_id, approval_id: id } = one._meta["touba/pending"];
  const decide = (remember) =>
    server.ask("POST", `/runs/${run_id}/decisions`, { body: { id, decision: "approved", remember }, token: TOKENS.BO });
  assert.equal((await decide("always")).code, "RightRequired");
  assert.equal((await decide("conversation")).status, 202);
  const later = [
    await call("one", "write", "/a/b/d"),
    await call("two", "write", "/a/b/d"),
    await call("one", "write", "/a/b/d", TOKENS.CY),
  ];
  assert.deepEqual(later.map(({ isError }) => isError), [undefined, true, true]);

  const body = { jsonrpc: "2.0", id: 1, method: "ping" };
  assert.equal(
    (await server.ask("POST", "/mcp", { body, headers: { "touba-conversation": TOKENS.ANA } })).code,
    "InvalidRequest",
  );
  const { run_id: unnamed } =
    (await server.ask("POST", "/mcp", { body: { ...body, method: "tools/call", params: { name: "wipe" } } })).json
      .result._meta["touba/pending"];
  assert.match(
    (await folder.touba(["runs", "approve", unnamed, "--remember", "conversation"])).stderr,
    /AnswerNotRememberable/,
  );
  assert.equal((await server.get(`/runs/${unnamed}`)).pending_approvals.length, 1);
});

Deno.test("always writes a condition that fits a program's types, and limits the fields that the call left out", async () => {
  const source = `type Guest
    address is Text
type Letter
    to is Text
    cc are List of Text
    guests are List of Guest
tool Send
    takes letter as Letter
    takes link as Optional of Int
    gives Text
`;
  using folder = new BoundProgram(source, { Send: { answer: 'return ok("sent")', approval_policy: {} } });
  const send = (changes) => {
    const letter = { to: "a@shop.example", cc: [], guests: [], ...changes };
    return folder.command("--entry", "Send", "--inputs-json", JSON.stringify({ letter, link: { present: false } }));
  };
  const first = await send();
  assert.equal(first.reason, PENDING, first.stderr);
  assert.equal((await folder.report("runs", "approve", first.run_id, "--remember", "always")).reason, "completed");
  const later = [{ cc: ["b@shop.example"] }, { cc: ["b@evil.example"] }, { guests: [{ address: "b@evil.example" }] }];
  const reasons = [];
  for (const changes of later) reasons.push((await send(changes)).reason);
  assert.deepEqual(reasons, ["completed", PENDING, PENDING]);
});
