import assert from "node:assert/strict";
import { until } from "../support/touba.ts";
import { as, assistant, desk, refund, serveDesk, start, tokenOf } from "./desk.ts";
import { SignedIn } from "./signed_in.ts";

Deno.test("an identity that may decide_own sees and decides only what its own calls wait for", async (t) => {
  using folder = await desk();
  await using server = await serveDesk(folder, ["--approval-wait-ms", "0"]);
  const awa = await SignedIn.withToken(server.url, tokenOf("awa"));
  const listed = async (name) => (await server.ask("GET", "/approvals", as(name))).json.approvals;
  for (const name of ["awa", "modou"]) {
    await using agent = await assistant(server, name);
    await agent.call("delete_thread", { pay: `thread-of-${name}` });
  }
  const [own, other] = await listed("finance");
  const asking = await start(server, "ArrangeReturn", {}, "modou");
  const text = { id: asking.pending_interactions[0].id, text: "The post" };
  const yes = ({ id }) => ({ id, decision: "approved" });

  await t.step("another's question is neither shown nor taken", async () => {
    assert.deepEqual(await listed("awa"), [own]);
    const seen = [
      ...await Promise.all(
        ["", "?view=list", `/runs/${other.run_id}`, `/runs/${asking.run_id}`].map((page) => awa.get(page)),
      ),
    ];
    assert.match(seen[0].text, /^ \(1\) Inbox.*thread-of-awa/);
    const refused = [
      await server.post(`/runs/${other.run_id}/decisions`, yes(other), as("awa")),
      await server.post(`/runs/${asking.run_id}/answers`, text, as("awa")),
      await awa.post(`/runs/${other.run_id}/decide`, yes(other)),
      await awa.post(`/runs/${asking.run_id}/answer`, text),
    ];
    assert.deepEqual(refused.map(({ status }) => status), [403, 403, 403, 403]);
    assert.doesNotMatch(JSON.stringify([seen, refused]), /modou|carrier/);
    assert.deepEqual([await listed("modou"), folder.lines("ledger")], [[other], []]);
  });

  await t.step("the policy still holds for its own", async () => {
    const { run_id, pending_approvals: [approval] } = await refund(server, "A-1", { by: "awa" });
    const { code } = await server.post(`/runs/${run_id}/decisions`, yes(approval), as("awa"));
    assert.deepEqual([code, await listed("awa")], ["HumanApprovalSignerConflict", [own]]);
    const always = await server.post(`/runs/${own.run_id}/decisions`, { ...yes(own), remember: "always" }, as("awa"));
    assert.equal(always.code, "RightRequired");
  });

  await t.step("its own are decided in the console and over HTTP", async () => {
    assert.match((await awa.post(`/runs/${own.run_id}/decide`, yes(own))).text, /Approved\./);
    assert.equal(
      (await server.post(`/runs/${asking.run_id}/answers?wait=true`, text, as("modou"))).json.result,
      "The post",
    );
  });

  await t.step("a client's form settles its own call, and not the same call of another", async () => {
    const forms = [];
    const agree = (form) => (forms.push(form), { action: "accept", content: { approve: true } });
    await using agent = await assistant(server, "awa", agree);
    await using withoutTheRight = await assistant(server, "assistant", agree);
    await withoutTheRight.call("delete_thread", { pay: "thread-of-modou" });
    assert.equal(forms.length, 0);
    await agent.call("delete_thread", { pay: "thread-of-modou" });
    const waiting = async () =>
      (await listed("finance")).map(({ initiator, context }) => `${initiator} ${context.pay}`);
    await until(async () => !(await waiting()).includes("awa thread-of-modou"), "the form's answer is recorded");
    assert.deepEqual([forms.length, await listed("modou")], [1, [other]]);
  });
});
