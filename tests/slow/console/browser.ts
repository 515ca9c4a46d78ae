import assert from "node:assert/strict";
import { join } from "node:path";
import { createRequire } from "node:module";
import { DatabaseSync } from "node:sqlite";
import { tokenOf } from "../../console/desk.ts";
import { npmPackages } from "../../support/npm_packages.ts";

const require = createRequire(
  join(await npmPackages({ "playwright-core": "1.66.1", "axe-core": "4.14.1" }), "index.js"),
);

export const WIDE = { width: 1280, height: 800 };
export const NARROW = { width: 390, height: 844 };

/** Debian's Chromium, or the one that CHROMIUM names. It can resolve no name, so it reaches loopback alone. */
export async function launch() {
  const browser = await require("playwright-core").chromium.launch({
    executablePath: Deno.env.get("CHROMIUM") ?? "/usr/bin/chromium",
    args: ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  /** What the pages' own policy blocked, what their script threw, and any request to another origin. */
  const problems: string[] = [];

  async function open(url: string, options = {}) {
    const page = await browser.newPage({ viewport: WIDE, locale: "en-GB", timezoneId: "UTC", ...options });
    page.setDefaultTimeout(Number(Deno.env.get("TOUBA_BROWSER_TIMEOUT_MS") ?? 60_000));
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => /Content Security Policy/.test(message.text()) && problems.push(message.text()));
    page.on(
      "request",
      (request) => new URL(request.url()).origin !== new URL(url).origin && problems.push(request.url()),
    );
    await page.goto(url);
    return page;
  }

  async function signIn(url: string, name: string, options = {}) {
    const page = await open(url, options);
    await page.getByLabel("Your token").fill(tokenOf(name));
    await page.getByRole("button", { name: "Sign in" }).click();
    await page.getByRole("button", { name: "Sign out" }).waitFor();
    return page;
  }

  return { open, signIn, problems, [Symbol.asyncDispose]: () => browser.close() };
}

export const card = (page, text: string) => page.getByRole("article").filter({ hasText: text });
export const press = (within, name: string) => within.getByRole("button", { name }).click();
export const told = (page) => page.locator("main > .notice").innerText();

/** What a card says once its form has been answered, without the outcome that follows. */
export const said = (card) => card.locator(".said:not(.muted):not(:empty)").evaluate((line) => line.firstChild.data);

/** No violation of any impact, and nothing wider than the screen. */
export async function checkAccessible(page, what: string) {
  await page.evaluate(require("axe-core").source);
  const { violations } = await page.evaluate("axe.run({ preload: false })");
  const found = violations.map(({ id, impact, nodes }) =>
    `${impact} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`
  );
  assert.deepEqual(found, [], what);
  assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), `${what} scrolls sideways`);
}

/** Copies of the runs so far, with their traces and questions, until there are `total`. `only` narrows which. */
export function multiply(folder, total: number, only = "1") {
  using journal = new DatabaseSync(folder.path(".touba/state/runs.sqlite"), { timeout: 30_000 });
  const { last } = journal.prepare("SELECT max(id) AS last FROM runs").get();
  const copy = (table: string, changed: Record<string, string>, key = "run") => {
    const columns = journal.prepare(`SELECT name FROM pragma_table_info('${table}')`).all().map(({ name }) => name);
    journal.exec(
      `WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE (n + 1) * ${last} < ${total})
      INSERT INTO ${table} SELECT ${columns.map((name) => changed[name] ?? name)} FROM copies, ${table}
      WHERE ${table}.${key} IN (SELECT id FROM runs WHERE ${only})`,
    );
  };
  const run = `run + n * ${last}`;
  copy("runs", { id: `id + n * ${last}`, run_id: "lower(hex(randomblob(16)))" }, "id");
  copy("events", { run });
  copy("questions", { run, seq: "NULL" });
}
