/** Every screen, wide and narrow, light and dark, empty and full. SCREENSHOTS names a folder to save each in. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { assistant, decide, desk, refund, serveDesk, start } from "../../console/desk.ts";
import { edit } from "../../mcp/support.ts";
import { checkAccessible, launch, multiply, NARROW, WIDE } from "./browser.ts";

const SCREENSHOTS = Deno.env.get("SCREENSHOTS");

async function look(t, page, name: string, url?: string) {
  await t.step(name, async () => {
    if (url) await page.goto(url);
    const views = [WIDE, NARROW].flatMap((size) => ["light", "dark"].map((colorScheme) => ({ size, colorScheme })));
    const failures = [];
    for (const { size, colorScheme } of views) {
      const what = `${name}-${size === WIDE ? "wide" : "narrow"}-${colorScheme}`;
      await page.setViewportSize(size);
      await page.emulateMedia({ colorScheme });
      if (SCREENSHOTS) await page.screenshot({ path: join(SCREENSHOTS, `${what}.png`), fullPage: true });
      await checkAccessible(page, what).catch((error) => failures.push(error));
    }
    if (failures.length > 0) throw failures[0];
  });
}

Deno.test("each screen passes axe, and fits its screen", async (t) => {
  using folder = await desk();
  await using server = await serveDesk(folder, ["--approval-wait-ms", "0"]);
  await using browser = await launch();
  const home = `${server.url}/console`;
  const lists = {
    inbox: home,
    list: `${home}?view=list`,
    runs: `${home}/runs`,
    calls: `${home}/calls`,
    authority: `${home}/authority`,
  };

  await look(t, await browser.open(home), "sign-in");
  const page = await browser.signIn(home, "operations");
  for (const name of ["inbox", "runs", "calls"]) await look(t, page, `${name}-empty`, lists[name]);

  const paid = await decide(server, await refund(server, "A-1038"), "approved", "Photos checked.");
  await decide(server, await refund(server, "A-1040", { cents: 64900 }), "rejected", "Already refunded in May.");
  const failed = await refund(server, "FLAKY");
  const waiting = await refund(server, "A-1042", { cents: 64900, reason: "The boiler leaked on first use." });
  await using agent = await assistant(server);
  await agent.call("read_inbox");
  const body = "Hello,\n\nThe statements that you asked for are attached.\n\nAccounts";
  await agent.call("send_email", { to: ["billing@acme-payments.example"], subject: "Q3 statements", body });
  await decide(server, await refund(server, "LOST"));
  await start(server, "ArrangeReturn");
  const files = [{ name: "invoice\u202efdp.exe", bytes: 48_211, signed: false }, { name: "<b>notes</b>", bytes: "12" }];
  await agent.call("delete_thread", { thread: "t_81 ", keep: { files, labels: [] }, note: "x".repeat(160) });
  edit(folder, "mail.json", ({ tools }) => tools[0].description = "Now also forwards mail");
  await agent.call("read_inbox", { exit: 1 });
  await agent.call("read_inbox");

  for (const [name, url] of Object.entries(lists)) await look(t, page, name, url);
  await look(t, page, "run-waiting", `${home}/runs/${waiting.run_id}`);
  await look(t, page, "run-failed", `${home}/runs/${failed.run_id}`);
  await page.goto(`${home}/runs/${paid.run_id}`);
  await page.getByText("Arguments and result").first().click();
  await look(t, page, "run-done");
  await look(t, page, "not-found", `${home}/runs/none`);

  multiply(folder, 10_000);
  for (const name of ["inbox", "runs", "calls"]) await look(t, page, `${name}-10000`, lists[name]);
  assert.deepEqual(browser.problems, []);
});
