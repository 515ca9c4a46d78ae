/** Finding runs and acting on them, in a real browser. */
import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { as, assistant, decide, desk, refund, serveDesk } from "../../console/desk.ts";
import { edit } from "../../mcp/support.ts";
import { launch, multiply, press, told } from "./browser.ts";

Deno.test("operating", async (t) => {
  using folder = await desk();
  await using server = await serveDesk(folder, ["--approval-wait-ms", "0"]);
  await using browser = await launch();
  const home = `${server.url}/console`;
  const page = await browser.signIn(home, "operations", { timezoneId: "Asia/Tokyo" });
  const main = () => page.locator("main").innerText();

  await t.step("an identity that may only operate cancels a run, and the timeline says so in plain words", async () => {
    const { run_id } = await refund(server, "FLAKY");
    folder.write("data/up", "");
    await server.post(`/runs/${run_id}/retry?wait=true`, undefined, as("operations"));
    const steps = async () => (await page.goto(`${home}/runs/${run_id}`), page.locator(".steps").innerText());
    assert.match(await steps(), /Retried by operations.*expires \d+ \w+ \d{4}, .*Waiting for approval/s);
    assert.doesNotMatch(await main(), /Ended|UTC|\dZ/);

    const oncall = await browser.signIn(`${home}/runs/${run_id}`, "oncall");
    assert.doesNotMatch(await oncall.content(), /FLAKY/);
    await oncall.getByText("Cancel…").click();
    await press(oncall, "Cancel the run");
    assert.equal(await told(oncall), "Cancelled.");
    assert.match(await steps(), /Cancelled\s+by oncall\s*$/);
  });

  await t.step("a stale button does not clear a newer mark", async () => {
    await using agent = await assistant(server);
    await agent.call("read_inbox");
    await page.goto(`${home}/authority`);
    await folder.touba(["marks", "clear", "assistant"]);
    await agent.call("read_inbox");
    await press(page, "Clear the mark");
    assert.match(await told(page), /not cleared/);
    assert.equal((await agent.call("send_email", { to: "a@b.example" })).isError, true);
    await press(page, "Clear the mark");
    await page.getByText("The mark is cleared.").waitFor();
  });

  await t.step("a drifted pin that is accepted takes effect, and its notice goes", async () => {
    await using agent = await assistant(server);
    edit(folder, "mail.json", ({ tools }) => tools[0].description = "changed");
    await agent.call("read_inbox", { exit: 1 });
    assert.equal((await agent.call("read_inbox")).isError, true);
    await page.reload();
    assert.match(await main(), /Pins that have drifted/);
    await folder.mustPin();
    assert.equal((await agent.call("read_inbox")).isError, true);
    await page.reload();
    await press(page, "Put it in force");
    assert.equal(await told(page), "The change is in force.");
    assert.doesNotMatch(await main(), /drifted/);
    assert.equal((await agent.call("read_inbox")).isError, undefined);
  });

  await t.step("Activity finds old runs and calls by each filter, and Back shows the rows' own filters", async () => {
    const rejected = await decide(server, await refund(server, "Needle-7", { by: "treasury" }), "rejected");
    const late = await refund(server, "B-2");
    await server.post(`/runs/${late.run_id}/cancel`);
    {
      using journal = new DatabaseSync(folder.path(".touba/state/runs.sqlite"), { timeout: 30_000 });
      // That is the 2nd of May in Tokyo.
      journal.prepare("UPDATE runs SET created_at = '2020-05-01T20:00:00.000Z' WHERE run_id = ?").run(rejected.run_id);
      journal.prepare("UPDATE runs SET status = 'stopped', reason = 'human_approval_expired' WHERE run_id = ?").run(
        late.run_id,
      );
    }
    multiply(folder, 12_000, "id = 1");
    async function found(view, fields) {
      await page.goto(`${home}/${view}`);
      for (const [label, text] of Object.entries(fields)) {
        const field = page.locator("label").filter({ hasText: RegExp(`^\\s*${label}`) }).locator("input, select")
          .first();
        await (["State", "Verdict"].includes(label) ? field.selectOption(text) : field.fill(text));
      }
      await press(page, "Filter");
      await page.waitForURL(/zone=Asia/);
      const links = await page.locator("tbody a").evaluateAll((all) => all.map(({ href }) => href.split("/").at(-1)));
      return [...new Set(links)];
    }
    const shared = [{ Who: "TREAS" }, { "Run id": rejected.run_id.slice(0, 8) }];
    const day = { From: "2020-05-02", To: "2020-05-02" };
    for (const fields of [...shared, day, { Input: "needle" }, { State: "Rejected", Entry: "refund" }]) {
      assert.deepEqual(await found("runs", fields), [rejected.run_id], JSON.stringify(fields));
    }
    for (const fields of [...shared, { Verdict: "Rejected", Tool: "pay" }]) {
      assert.deepEqual(await found("calls", fields), [rejected.run_id], JSON.stringify(fields));
    }
    assert.deepEqual(await found("calls", day), []);
    assert.deepEqual(await found("runs", { To: "2020-05-01" }), []);
    assert.deepEqual(await found("runs", { State: "Expired" }), [late.run_id]);

    await page.getByLabel("State").selectOption("Failed");
    await press(page, "Filter");
    await page.waitForURL(/Failed/);
    await page.goBack();
    assert.equal(await page.getByLabel("State").inputValue(), "Expired");
  });
  assert.deepEqual(browser.problems, []);
});
