/** Run offline by files_test.ts, with the folder of the packages. SCREENSHOTS names a folder to save screens in. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { LocalConsole } from "../../console/local_console.ts";
import { gatewayFolder, READ, scripted } from "../../mcp/gateway.ts";
import { SECRET } from "../../mcp/support.ts";
import { until } from "../../support/touba.ts";
import { card, checkAccessible, launch, NARROW, press, said, WIDE } from "./browser.ts";

const [packages] = Deno.args;
const screenshots = Deno.env.get("SCREENSHOTS");
const source = (n, rate = "0.2") =>
  `import { round } from "./money.ts";\n\n${
    Array.from({ length: 12 }, (_, line) => `export const STEP_${line} = ${line * n};\n`).join("")
  }\nexport function total(cents: number): number {\n  return round(cents * (1 + ${rate}));\n}\n`;

const files = {
  handler: {
    kind: "mcp",
    command: "node",
    args: [join(packages, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), "/"],
  },
  grants: ["filesystem_read", "filesystem_write"],
  sandbox: { write_paths: ["work"] },
  tools: { write_file: { approval_policy: {} }, edit_file: { approval_policy: {} } },
};
const web = scripted("web", {
  grants: ["secret_read", "network", "filesystem_write"],
  sandbox: { other_hosts: "ask", code_paths: ["s.json"], write_paths: ["out"] },
  tools: { get: READ },
  handler: { cwd: "out", args: ["../scripted.mjs", "../s"] },
});
using folder = gatewayFolder({ files, web }, { s: { tools: ["get"] } });
folder.write("out/.keep", "");
for (let n = 0; n < 30; n += 2) folder.write(`work/price_${n}.ts`, source(n));
await folder.mustPin();

await using gateway = await folder.serve({}, ["--approval-wait-ms", "600000"]);
await using local = await LocalConsole.start(folder, ["--as", "awa"]);
await using browser = await launch();
const page = await browser.open(local.link);
const home = new URL("/console", local.link).href;

async function look(name: string) {
  if (screenshots) await page.screenshot({ path: join(screenshots, `${name}.png`) });
  await checkAccessible(page, name);
}

/** Resolves once the call waits, to the promise of its result. */
async function ask(tool, args) {
  const count = async () => Number((await (await page.request.get(home)).text()).match(/<title>\((\d+)\)/)?.[1] ?? 0);
  const before = await count();
  const result = gateway.call(tool, args, { timeout: 600_000 });
  await until(async () => await count() > before, `${tool} waits`);
  return { result };
}

const write = (name, content) => ask("write_file", { path: folder.path(`work/${name}`), content });
const rejected = new Set([1, 4, 7, 16, 19, 22]);

for (const [name, size, from] of [["wide", WIDE, 0], ["narrow", NARROW, 15]]) {
  await page.setViewportSize(size);
  const calls = [];
  for (let n = from; n < from + 15; n++) calls.push(await write(`price_${n}.ts`, source(n, "0.18")));
  const cardOf = (n) => card(page, `price_${n}.ts`);

  await page.goto(home);
  await look(`files-${name}`);
  const [changed, added] = from % 2 ? [from + 1, from] : [from, from + 1];
  assert.deepEqual(await cardOf(changed).locator("del, ins").allInnerTexts(), [
    "  return round(cents * (1 + 0.2));",
    "  return round(cents * (1 + 0.18));",
  ]);
  assert.match(await cardOf(added).innerText(), /This file is new/);
  assert.match(
    await cardOf(added).locator(".lines").evaluate((code) => getComputedStyle(code).fontFamily),
    /monospace/,
  );
  for (const n of [from, from + 1, from + 2]) {
    await press(cardOf(n), rejected.has(n) ? "Reject" : "Approve");
    await cardOf(n).locator(".standing").getByText(rejected.has(n) ? "Rejected" : "Succeeded").waitFor();
  }
  await look(`files-decided-${name}`);

  await page.goto(`${home}?view=list`);
  await page.keyboard.press("j");
  for (let n = from + 3; n < from + 7; n++) {
    // A key that comes at once after a decision is taken for a bounce.
    await page.waitForTimeout(500);
    await page.keyboard.press(rejected.has(n) ? "r" : "a");
    await until(() => cardOf(n + 1).evaluate((next) => next === document.activeElement), "the focus moves on");
  }
  await page.keyboard.type("xo");
  await look(`list-open-${name}`);
  await page.keyboard.type("o");
  await press(page, "Reject 1");
  await cardOf(from + 7).locator(".standing").getByText("Rejected").waitFor();
  await page.getByLabel("Select all").check();
  await look(`list-${name}`);
  await press(page, "Approve 7");
  await Promise.all(calls.map(({ result }) => result));
}
for (let n = 0; n < 30; n++) {
  const file = `work/price_${n}.ts`;
  const expected = !rejected.has(n) ? source(n, "0.18") : n % 2 ? false : source(n);
  assert.equal(folder.exists(file) && folder.read(file), expected, file);
}

// The console shows nothing that the server could not read, and no secret.
folder.write("outside/private.txt", "withheld\n");
folder.write("work/.env.local", "withheld\n");
folder.write("work/config.txt", `withheld ${SECRET}\n`);
folder.write("work/big.txt", "withheld\n".repeat(100_000));
folder.write("work/image.png", "withheld\0");
Deno.symlinkSync(folder.path("outside/private.txt"), folder.path("work/link.txt"));
Deno.symlinkSync(folder.path("outside"), folder.path("work/door"));
new Deno.Command("mkfifo", { args: [folder.path("work/pipe")] }).outputSync();
const guarded = [];
for (
  const name of [
    "../outside/private.txt",
    ".env.local",
    "config.txt",
    "big.txt",
    "image.png",
    "link.txt",
    "door/private.txt",
    "door/none",
    "pipe",
  ]
) {
  guarded.push(await write(name, "x\n"));
}
await page.setViewportSize(WIDE);
await page.goto(`${home}?view=list`);
assert.doesNotMatch(await page.content(), /withheld|is new/);
assert.deepEqual((await page.content()).match(/(?<=replaces a file that )[\w ]+/g), [
  "holds a secret",
  "is too large to compare",
  "is not text",
]);
await page.getByLabel("Select all").check();
await press(page, "Reject 9");
await Promise.all(guarded.map(({ result }) => result));

const edits = [{
  oldText: "export const STEP_1 = 0;\nexport const STEP_2 = 0;",
  newText: "export const STEP_1 = 0;\nexport const STEP_2 = 5;",
}];
let reached = 0;
await using site = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => new Response(`${++reached}`));
const host = `127.0.0.1:${site.addr.port}`;
const last = [
  await ask("get", { fetch: [`http://${host}/`] }),
  await ask("edit_file", { path: folder.path("work/price_0.ts"), edits }),
  await write("no/such/folder.txt", "x"),
];
await page.goto(home);
await look("host");
assert.deepEqual([await page.getByRole("heading", { level: 2 }).first().innerText(), reached], [
  `Let web reach ${host}?`,
  0,
]);
await card(page, host).getByLabel("Always").check();
await press(card(page, host), "Approve");
assert.deepEqual(await card(page, "edit_file").locator("del, ins").allInnerTexts(), [
  "export const STEP_2 = 0;",
  "export const STEP_2 = 5;",
]);
await card(page, "edit_file").getByLabel("For this conversation").check();
await press(card(page, "edit_file"), "Approve");
assert.equal(await said(card(page, "edit_file")), "Approved for this conversation.");
await look("edit");
await press(card(page, "folder.txt"), "Approve");
await card(page, "folder.txt").locator(".said").getByText(/^Failed/).waitFor();
await Promise.all(last.map(({ result }) => result));
assert.deepEqual([reached, folder.json("touba.manifest.json").servers.web.sandbox.network_hosts], [1, [host]]);
await page.getByRole("link", { name: "Remembered" }).click();
await page.getByText(`web may reach ${host}`).waitFor();
await look("remembered-wide");
await page.setViewportSize(NARROW);
await look("remembered-narrow");
assert.deepEqual(browser.problems, []);
