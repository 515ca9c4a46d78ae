/** What people do at the console, in a real browser. */
import assert from "node:assert/strict";
import { assistant, desk, refund, serveDesk, start } from "../../console/desk.ts";
import { LocalConsole } from "../../console/local_console.ts";
import { edit } from "../../mcp/support.ts";
import { reaches } from "../../server/shop.ts";
import { card, checkAccessible, launch, NARROW, press, said, told } from "./browser.ts";

const payments = (folder) => folder.lines("data/payments").filter(Boolean);

Deno.test("a server's console", async (t) => {
  using folder = await desk();
  await using server = await serveDesk(folder, ["--approval-wait-ms", "600000"]);
  await using browser = await launch();
  const home = `${server.url}/console`;
  const finance = await browser.signIn(home, "finance", { viewport: NARROW, hasTouch: true, isMobile: true });

  await t.step(
    "a gateway's call appears by itself on a phone, and completes for its client once approved",
    async () => {
      await finance.getByText("Nothing waits for you").waitFor();
      await using agent = await assistant(server);
      const call = agent.call("delete_thread", {
        pay: "thread-81",
        result: { content: [{ type: "text", text: "gone" }] },
      });
      await card(finance, "thread-81").waitFor();
      assert.equal(await finance.getByText("Nothing waits for you").isVisible(), false);
      assert.deepEqual(folder.lines("ledger"), []);
      await card(finance, "thread-81").getByRole("button", { name: "Approve" }).tap();
      assert.deepEqual((await call).content, [{ type: "text", text: "gone" }]);
      assert.deepEqual([await said(card(finance, "thread-81")), folder.lines("ledger").length], ["Approved.", 1]);
    },
  );

  await t.step(
    "someone without the role is offered no decision, and is refused one that they send anyway",
    async () => {
      const run = await refund(server, "B-1");
      await start(server, "ArrangeReturn");
      const support = await browser.signIn(`${home}/runs/${run.run_id}`, "support");
      assert.match(await card(support, "B-1").innerText(), /You cannot answer this\. .* the role finance/);
      assert.equal(await support.getByRole("button", { name: "Approve" }).count(), 0);

      await support.goto(home);
      assert.equal(await card(support, "B-1").count(), 0);
      await card(support, "carrier").locator("form").evaluate((form, { run_id, pending_approvals: [{ id }] }) => {
        form.action = `/console/runs/${run_id}/decide`;
        form.querySelector("[name=id]").value = id;
        Object.assign(form.querySelector("button"), { name: "decision", value: "approved" });
      }, run);
      await press(support, "Send answer");
      assert.match(await said(card(support, "carrier")), /needs a signer with the role finance/);
      assert.deepEqual([(await server.get(`/runs/${run.run_id}`)).phase, payments(folder)], ["waiting", []]);
      await checkAccessible(support, "a refusal");
      await support.close();
    },
  );

  await t.step("of two people who race for one approval, one wins and the other is told who", async () => {
    const treasury = await browser.signIn(home, "treasury");
    await finance.goto(home);
    const pages = { finance, treasury };
    // Neither page may learn of the other's decision before it has sent its own.
    for (const page of [finance, treasury]) await page.route(`${home}?`, () => {});
    await Promise.all([finance, treasury].map((page) => press(card(page, "B-1"), "Approve")));
    const winners = Object.fromEntries(
      await Promise.all(Object.entries(pages).map(async ([name, page]) => [await said(card(page, "B-1")), name])),
    );
    assert.deepEqual(Object.keys(winners).sort(), [
      `Already approved by ${winners["Approved."]}. Nothing more was recorded.`,
      "Approved.",
    ]);
    await reaches(server, (await server.get("/runs?entry=HandleRefund")).runs[0].run_id, "success");
    assert.deepEqual(payments(folder), ["B-1"]);
    await finance.unrouteAll();
    await treasury.close();
  });

  await t.step("markup in an argument is text, and hidden characters show", async () => {
    const markup = `</span></dd><img src=x onerror="alert(1)"><script>alert(1)</script>&amp;'"`;
    await refund(server, "A-2", { reason: `${markup}\u202e\u{e0041}\r \n  second line` });
    await finance.goto(home);
    const shown = card(finance, "A-2");
    assert.equal(await shown.locator(".value dd").last().innerText(), `${markup}U+202EU+E0041U+000D \n  second line`);
    assert.equal(await shown.locator("img, script").count(), 0);
    assert.doesNotMatch(await finance.content(), /[\u202e\u{e0041}]/u);
  });

  await t.step("a card that someone else answers stays in its place, and what was typed stays too", async () => {
    await card(finance, "A-2").getByLabel("Comment").fill("half a thought");
    const place = await card(finance, "A-2").boundingBox();
    const [{ run_id }] = (await server.get("/runs?entry=ArrangeReturn")).runs;
    await server.post(`/runs/${run_id}/cancel`);
    await card(finance, "carrier").getByRole("button", { disabled: true }).waitFor();
    assert.deepEqual(await card(finance, "A-2").boundingBox(), place);
    assert.equal(await card(finance, "A-2").getByLabel("Comment").inputValue(), "half a thought");
    await checkAccessible(finance, "an answered card");
  });

  await t.step(
    "the keyboard alone signs in, comments and rejects, and Enter in a comment decides nothing",
    async () => {
      const page = await browser.open(home);
      async function tabTo(name: string) {
        const focused = () => page.evaluate("document.activeElement.name + ' ' + document.activeElement.value");
        for (let presses = 0; !(await focused()).startsWith(name); presses++) {
          assert.ok(presses < 20, `${name} cannot be reached`);
          await page.keyboard.press("Tab");
        }
      }
      await tabTo("token");
      await page.keyboard.type("tb_operations_token_4Rk8Vn\n");
      await card(page, "A-2").waitFor();
      await tabTo("comment");
      await page.keyboard.type("Not ours.\nAsk again.");
      await tabTo("decision rejected");
      await page.keyboard.press("Enter");
      assert.equal(await said(card(page, "A-2")), "Rejected.");
      await page.goto(`${home}/runs`);
      await page.getByRole("link", { name: "HandleRefund" }).first().press("Enter");
      assert.equal(await page.locator("blockquote").innerText(), "Not ours.\nAsk again.");
      await page.close();
    },
  );

  await t.step("with no script a run can still be cancelled", async () => {
    const { run_id } = await refund(server, "A-3");
    const page = await browser.signIn(`${home}/runs/${run_id}`, "operations", { javaScriptEnabled: false });
    await page.getByText("Cancel…").click();
    await press(page, "Cancel the run");
    assert.equal(await told(page), "Cancelled.");
    await page.close();
  });

  await t.step("a revocation signs out a page that is open", async () => {
    edit(folder, "secrets.json", ({ secrets }) => secrets.FINANCE.status = "revoked");
    await finance.getByLabel("Your token").waitFor();
  });
  assert.deepEqual(browser.problems, []);
});

Deno.test("touba console approves a call of a stdio gateway, which makes it in its own environment", async () => {
  using folder = await desk();
  edit(folder, "touba.manifest.json", (manifest) => {
    delete manifest.bindings;
    manifest.servers.mail.handler.env = ["TARGET"];
  });
  await using gateway = await folder.serve({ env: { TARGET: "staging" } }, ["--approval-wait-ms", "600000"]);
  await using local = await LocalConsole.start(folder, ["--as", "awa"]);
  await using browser = await launch();
  const page = await browser.open(local.link);
  const call = gateway.call("delete_thread", { pay: "thread-81" }, { timeout: 600_000 });
  await press(card(page, "thread-81"), "Approve");
  assert.equal((await call).isError ?? false, false);
  assert.match(folder.read("ledger"), /^thread-81 \S+ staging\n$/);

  await page.getByRole("link", { name: "Activity" }).click();
  await page.getByRole("link", { name: "Calls" }).click();
  assert.match(await page.getByRole("row").last().innerText(), /delete_thread.*Allowed.*awa/s);
  await page.getByRole("link", { name: "Authority" }).click();
  await press(page, "Clear the mark");
  assert.equal(await told(page), "The mark is cleared.");
  await checkAccessible(await browser.open(local.link), "a link that was used");

  await page.getByRole("link", { name: "Inbox" }).click();
  await local.stop();
  await page.getByText("Touba is not answering").waitFor();
  assert.deepEqual(browser.problems, []);
});
