/** What a card shows, and what happens around a decision, in a real browser. */
import assert from "node:assert/strict";
import { as, assistant, decide, desk, refund, serveDesk, start, tokenOf } from "../../console/desk.ts";
import { reaches } from "../../server/shop.ts";
import { until } from "../../support/touba.ts";
import { card, checkAccessible, launch, NARROW, press, said, told } from "./browser.ts";

Deno.test("cards", async (t) => {
  using folder = await desk();
  await using server = await serveDesk(folder, ["--approval-wait-ms", "0"]);
  await using browser = await launch();
  const home = `${server.url}/console`;
  const page = await browser.signIn(home, "operations", { viewport: NARROW });
  const payments = () => folder.lines("data/payments").filter(Boolean);
  const actions = async ({ run_id }) =>
    (await server.ask("GET", `/runs/${run_id}?values=true`, as("operations"))).json.values.actions;
  const isOnScreen = async (element) => {
    const { y, height } = await element.boundingBox();
    return y >= 0 && y + height <= NARROW.height;
  };

  await t.step("long text is folded with its size, its buttons stay in reach, and it is fetched once", async () => {
    const run = await refund(server, "LONG", { reason: `${"a line of words here\n".repeat(10_000)}the end` });
    await page.goto(home);
    const long = card(page, "LONG");
    assert.match(
      await long.locator(".value").innerText(),
      /order_id\s+LONG\s+cents\s+4900\s+reason\s+210\.0 kB, 10,001 lines$/,
    );
    await long.getByText("210.0 kB").click();
    assert.ok((await long.innerText()).includes("the end"));
    await page.evaluate("scrollTo(0, 50_000)");
    assert.ok(await isOnScreen(long.getByRole("button", { name: "Approve" })));
    const refresh = await page.waitForResponse(`${home}?`);
    assert.ok((await refresh.text()).length < 10_000);
    await decide(server, run, "rejected");
  });

  await t.step("deciding one card keeps the page, the place and the other comments", async () => {
    const runs = await Promise.all(Array.from({ length: 23 }, (_, n) => refund(server, `P-${n}`)));
    await page.goto(home);
    await page.getByRole("link", { name: "Later ones" }).click();
    await page.waitForURL(/cursor/);
    const [first, last] = [page.getByRole("article").first(), page.getByRole("article").last()];
    await first.getByLabel("Comment").fill("half a thought");
    // A new card takes no click for a moment, and Playwright scrolls about while it tries.
    await last.getByRole("button", { name: "Reject" }).click({ trial: true });
    await page.evaluate("scrollTo(0, document.body.scrollHeight)");
    const place = await last.boundingBox();
    await press(last, "Reject");
    assert.equal(await said(last), "Rejected.");
    await page.locator("#outcomes > *").first().waitFor();
    assert.deepEqual([await last.boundingBox(), await first.getByLabel("Comment").inputValue()], [
      place,
      "half a thought",
    ]);
    assert.match(page.url(), /cursor/);
    for (const { run_id } of runs) await server.post(`/runs/${run_id}/cancel`);
  });

  await t.step("past twenty, the tab counts only what this person can decide", async () => {
    const runs = await Promise.all(
      Array.from({ length: 25 }, (_, n) => refund(server, `C-${n}`, { by: n < 3 ? "storefront" : "treasury" })),
    );
    const treasury = await browser.signIn(home, "treasury");
    await page.goto(home);
    assert.deepEqual([await treasury.title(), await page.title()], ["(3) Inbox · Touba", "(25) Inbox · Touba"]);
    await treasury.close();
    for (const { run_id } of runs) await server.post(`/runs/${run_id}/cancel`);
  });

  await t.step("the wrong role is named, and the approver sees that the call then failed", async () => {
    const { run_id } = await refund(server, "DECLINED");
    const finance = await browser.signIn(home, "finance");
    const modou = await browser.signIn(
      `${home}/runs/${(await refund(server, "M-1", { by: "modou" })).run_id}`,
      "modou",
    );
    assert.match(await modou.locator("main").innerText(), /still open.*the role finance/s);
    await press(card(finance, "DECLINED"), "Approve");
    await card(finance, "DECLINED").locator(".said").getByText(/^Failed: \w+/).waitFor();
    await finance.goto(`${home}/runs/${run_id}`);
    assert.match(await finance.locator("main").innerText(), /Failed: \w+.*approved by finance/s);
    await Promise.all([finance.close(), modou.close()]);
  });

  await t.step("after the session has ended nothing is recorded, and the comment is kept", async () => {
    const run = await refund(server, "E-1");
    for (const javaScriptEnabled of [false, true]) {
      const late = await browser.signIn(home, "finance", { javaScriptEnabled });
      await late.route(`${home}?`, (route) => route.request().isNavigationRequest() && route.continue());
      await card(late, "E-1").getByLabel("Comment").fill("Photos checked.");
      await late.context().clearCookies();
      await press(card(late, "E-1"), "Approve");
      await late.getByText(/session ha. ended, .* nothing .*was recorded/).waitFor();
      assert.deepEqual(await actions(run), []);
      if (javaScriptEnabled) {
        await late.getByLabel("Your token").fill(tokenOf("finance"));
        await press(late, "Sign in");
        await late.locator(".has-script article").first().waitFor();
      }
      const kept = javaScriptEnabled ? card(late, "E-1").getByLabel("Comment") : late.getByLabel("What you wrote");
      assert.equal(await kept.inputValue(), "Photos checked.");
      await late.close();
    }
  });

  await t.step("a form that is sent twice acts once, with no error", async () => {
    async function twice(button) {
      const statuses = await button.evaluate((button) => {
        const send = () =>
          fetch(button.form.action, { method: "POST", body: new URLSearchParams(new FormData(button.form, button)) });
        return Promise.all([send(), send()]).then(async (both) => [...both, await send()].map(({ status }) => status));
      });
      assert.deepEqual(statuses, [200, 200, 200]);
    }
    const run = await refund(server, "D-1");
    await page.goto(home);
    await twice(card(page, "D-1").getByRole("button", { name: "Approve" }));
    await reaches(server, run.run_id, "success");
    const flaky = await refund(server, "FLAKY");
    await page.goto(`${home}/runs/${flaky.run_id}`);
    await twice(page.getByRole("button", { name: "Retry" }));
    assert.deepEqual([payments(), (await actions(run)).length, (await actions(flaky)).length], [["D-1"], 1, 1]);
  });

  await t.step("a second approval while the run is busy is recorded", async () => {
    const run = await start(server, "RefundEach", { orders: ["SLOW", "QUICK"] });
    await page.goto(home);
    for (const order of ["SLOW", "QUICK"]) {
      await press(card(page, order), "Approve");
      assert.equal(await said(card(page, order)), "Approved.");
    }
    await reaches(server, run.run_id, "success");
    assert.deepEqual(payments(), ["D-1", "SLOW", "QUICK"]);
  });

  await t.step("an empty answer and a second call are confirmed first, and the result's shape shows", async () => {
    const runs = {
      carrier: await start(server, "ArrangeReturn"),
      LOST: await decide(server, await refund(server, "LOST")),
    };
    await page.goto(home);
    assert.match(await card(page, "LOST").innerText(), /this shape: "text"/);
    for (const [text, button] of [["carrier", "Send answer"], ["LOST", "It did not: call again"]]) {
      const [asked, before] = [card(page, text), (await actions(runs[text])).length];
      await asked.getByRole("button", { name: button }).dblclick();
      assert.match(await said(asked), /tick the box/);
      assert.equal((await actions(runs[text])).length, before);
      await checkAccessible(page, "a confirmation");
      await asked.getByRole("checkbox").check();
      await press(asked, button);
      await until(async () => (await actions(runs[text])).length === before + 1, "it is recorded");
    }
  });

  await t.step("only characters that can deceive are marked", async () => {
    await refund(server, "H-1", { reason: "Thanks ❤️ 👩🏽‍💻 1️⃣\r\nمی\u200cخواهم\r\n" });
    await refund(server, "H-2", { reason: "a\ufe0f ❤️\ufe0f b\u200dc d\re" });
    await page.goto(home);
    assert.doesNotMatch(await card(page, "H-1").innerText(), /U\+|invisible/);
    assert.deepEqual(await card(page, "H-2").locator(".fields mark").allInnerTexts(), [
      "U+FE0F",
      "U+FE0F",
      "U+200D",
      "U+000D",
    ]);
  });

  await t.step("a yes is remembered under the condition that was shown, and can be taken back", async () => {
    await using agent = await assistant(server);
    const isAsked = async (path) => (await agent.call("delete_thread", { path })).isError === true;
    for (const [choice, place] of [["For this conversation", "/mail/old"], ["Always", "/mail/spam"]]) {
      assert.equal(await isAsked(`${place}/1`), true);
      await page.goto(home);
      const asked = card(page, `${place}/1`);
      assert.ok(
        (await asked.getByRole("group", { name: "Approve" }).innerText()).includes(`path under ["${place}"]`),
      );
      await asked.getByLabel(choice).check();
      await press(asked, "Approve");
      await said(asked);
      assert.equal(await isAsked(`${place}/2`), false);
    }
    assert.equal(await isAsked("/mail/new/1"), true);
    const finance = await browser.signIn(home, "finance");
    assert.deepEqual(await card(finance, "/mail/new").locator(".choice").allInnerTexts(), [
      "Once",
      "For this conversation",
    ]);
    await finance.getByRole("link", { name: "Remembered" }).click();
    await finance.getByText("Nothing is remembered").waitFor();

    await page.getByRole("link", { name: "Remembered" }).click();
    await page.waitForURL(/remembered/);
    await checkAccessible(page, "remembered answers");
    for (const place of ["/mail/old", "/mail/spam"]) {
      const row = page.getByRole("row").filter({ hasText: place });
      await press(row, "Take back");
      await row.waitFor({ state: "detached" });
      assert.match(await told(page), /^Taken back/);
      assert.equal(await isAsked(`${place}/3`), true);
    }
    assert.doesNotMatch(folder.read("touba.manifest.json"), /spam/);
  });
  assert.deepEqual(browser.problems, []);
});
