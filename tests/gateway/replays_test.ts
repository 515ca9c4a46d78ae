import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { callOf, codeOf, FILES, gatewayFolder, scripted } from "../mcp/gateway.ts";
import { edit } from "../mcp/support.ts";
import { TOUBA, until } from "../support/touba.ts";

const AT_ONCE = ["--approval-wait-ms", "0"];
const replayedAt = ({ _meta }) => _meta?.["touba/replayed"];

async function shop() {
  const tools = { pay: {}, ask: { approval_policy: {} } };
  const folder = gatewayFolder({ s: scripted("s", { tools }) }, { s: { tools: Object.keys(tools) } });
  await folder.mustPin();
  return Object.assign(folder, {
    paid: () => folder.lines("ledger").map((line) => line.split(" ")[0]).join(""),
    /** Has a call approved after it gave up waiting, so that its result is owed. */
    async approveLate(touba, pay) {
      const { runId } = await touba.call("ask", { pay });
      await folder.touba(["runs", "approve", runId]);
      await until(async () => (await folder.runs())[0].phase === "done", "the call has been made");
    },
    /** A gateway that has been sent one write, which is now under way. */
    async inWrite(args, flags = []) {
      const [command, ...before] = TOUBA;
      const pipes = { stdin: "piped", stdout: "piped", stderr: "null" };
      const child = new Deno.Command(command, {
        args: [...before, "mcp", "serve", ...FILES, ...flags],
        cwd: folder.root,
        ...pipes,
      }).spawn();
      const writer = child.stdin.getWriter();
      await writer.write(
        new TextEncoder().encode(`${JSON.stringify({ jsonrpc: "2.0", ...callOf(1, "pay", args) })}\n`),
      );
      await until(() => folder.exists("ledger"), "the call has acted");
      return { child, closePipes: () => Promise.all([child.stdout.cancel(), writer.close()]) };
    },
  });
}

Deno.test("a result that a client quit before is replayed once, and says so with its time", async () => {
  using folder = await shop();
  const args = { pay: "a", until: "done" };
  const { child, closePipes } = await folder.inWrite(args);
  await closePipes();
  folder.write("done", "");
  await child.status;

  await using touba = await folder.serve();
  const repeat = await touba.call("pay", args);
  assert.deepEqual([repeat.isError, folder.paid()], [undefined, "a"]);
  assert.ok(Date.now() - Date.parse(replayedAt(repeat)) < 60_000);
  assert.ok(repeat.content[1].text.includes(`an identical call that ended at ${replayedAt(repeat)}`));
  assert.deepEqual([replayedAt(await touba.call("pay", args)), folder.paid()], [undefined, "aa"]);
});

Deno.test("two live clients on one journal are two calls", async () => {
  using folder = await shop();
  await using first = await folder.serve({}, AT_ONCE);
  await using second = await folder.serve({}, AT_ONCE);
  const args = { pay: "a", until: "done" };
  const calls = [first.call("pay", args)];
  await until(() => folder.paid() === "a", "the first has acted");
  calls.push(second.call("pay", args));
  await until(() => folder.paid() === "aa", "the second has acted");
  folder.write("done", "");
  assert.deepEqual((await Promise.all(calls)).map(replayedAt), [undefined, undefined]);
  assert.notEqual((await first.call("ask")).runId, (await second.call("ask")).runId);
});

Deno.test("a result is owed for ten minutes, and not past the caller's next write to that server", async () => {
  using folder = await shop();
  await using touba = await folder.serve({}, AT_ONCE);
  await folder.approveLate(touba, "a");
  assert.ok(replayedAt(await touba.call("ask", { pay: "a" })));

  await folder.approveLate(touba, "b");
  await touba.call("pay", { pay: "c" });
  assert.equal(codeOf(await touba.call("ask", { pay: "b" })), "human_approval_pending");

  await folder.approveLate(touba, "d");
  const journal = new DatabaseSync(folder.path(".touba/state/runs.sqlite"), { timeout: 10_000 });
  journal.prepare("UPDATE runs SET updated_at = ?").run(new Date(Date.now() - 601_000).toISOString());
  journal.close();
  assert.deepEqual([codeOf(await touba.call("ask", { pay: "d" })), folder.paid()], ["human_approval_pending", "abcd"]);
});

Deno.test("a write of unknown outcome stays unknown, whatever is edited, and is in the audit", async () => {
  using folder = await shop();
  folder.write("m.tb", "module m\nfunction One\n    gives Int\n    do\n        give 1\n");
  const args = { pay: "a", until: "never" };
  const { child, closePipes } = await folder.inWrite(args, ["m.tb"]);
  child.kill("SIGKILL");
  await Promise.all([child.status, closePipes()]);
  assert.deepEqual((await folder.audit()).map(({ verdict }) => verdict), ["unfinished"]);

  folder.write("m.tb", folder.read("m.tb").replace("1", "2"));
  edit(folder, "touba.manifest.json", ({ servers }) => servers.s.timeout_ms = 5000);
  for (const files of [[], ["m.tb"], []]) {
    await using touba = await folder.serve({}, files);
    assert.equal(codeOf(await touba.call("pay", args)), "EffectOutcomeUnknown");
  }
  assert.equal(folder.paid(), "a");
});

Deno.test("a write that was sent after a wait for approval outlasts the client's timeout", async () => {
  using folder = await shop();
  await using touba = await folder.serve({ onForm: () => ({ action: "accept", content: { approve: true } }) });
  const args = { pay: "a", until: "done" };
  const timeout = new AbortController();
  const timedOut = assert.rejects(touba.call("ask", args, { signal: timeout.signal }));
  await until(() => folder.paid() === "a", "the call has acted");
  timeout.abort();
  await Promise.all([timedOut, touba.client.ping()]);
  folder.write("done", "");
  const repeat = await touba.call("ask", args);
  assert.deepEqual([repeat.isError, Boolean(replayedAt(repeat)), folder.paid()], [undefined, true, "a"]);
});
