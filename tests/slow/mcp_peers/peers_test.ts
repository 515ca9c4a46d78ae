/** Other people's servers behind Touba, from other people's clients. It needs Chromium on PATH. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { findProgram } from "../../../src/platform/files/find_program.ts";
import { installOnce, npmPackages } from "../../support/npm_packages.ts";
import { offline } from "../../support/offline.ts";
import { finish, Folder, TOUBA } from "../../support/touba.ts";

const GIT_SERVER = "mcp-server-git==2026.10.19";
const READ = { effect_contract: { kind: "none" } };
const PAGE = `data:text/html,<button onclick="this.textContent='Paid'">Pay</button>`;

const packages = await npmPackages({
  "@modelcontextprotocol/sdk": "1.32.3",
  "@modelcontextprotocol/client": "2.6.0",
  "@modelcontextprotocol/server-filesystem": "2026.8.31",
  "@playwright/mcp": "0.0.86",
});
const python = await installOnce([
  ["python3", "-m", "venv", "venv"],
  ["venv/bin/pip", "install", "--quiet", "mcp==2.4.1", "uv==0.13.15"],
  ["venv/bin/pip", "download", "--quiet", "--dest", "wheels", GIT_SERVER],
]);

function servers(folder) {
  const node = (file, ...args) => ({
    kind: "mcp",
    command: "node",
    args: [join(packages, "node_modules", file), ...args],
  });
  const browser = ["--headless", "--isolated", "--no-sandbox", "--executable-path", findProgram("chromium")];
  const uvx = [
    "--offline",
    "--no-index",
    "--find-links",
    join(python, "wheels"),
    "--python",
    join(python, "venv/bin/python"),
    GIT_SERVER,
  ];
  return {
    browser: {
      handler: node("@playwright/mcp/cli.js", ...browser),
      grants: ["network"],
      tools: {
        browser_navigate: {},
        browser_snapshot: READ,
        browser_take_screenshot: READ,
        browser_click: { approval_policy: {} },
      },
    },
    files: {
      handler: node("@modelcontextprotocol/server-filesystem/dist/index.js", "/"),
      grants: ["filesystem_read"],
      sandbox: { required: true, read_paths: ["docs"] },
      tools: { "read_*": READ },
    },
    git: {
      handler: {
        kind: "mcp",
        command: join(python, "venv/bin/uvx"),
        args: uvx,
        variables: { UV_CACHE_DIR: folder.path("uv") },
      },
      sandbox: { required: false },
      tools: { git_status: READ, git_log: READ },
    },
  };
}

Deno.test("Playwright, the filesystem server and mcp-server-git work from three SDKs", async (t) => {
  const scripts = ["client.mjs", "client.py"].map((name) => [name, Deno.readFileSync(new URL(name, import.meta.url))]);
  using folder = new Folder({
    ...Object.fromEntries(scripts),
    "docs/a.txt": "première",
    "repo/new.txt": "",
    "private.txt": "no",
  });
  Deno.symlinkSync(join(packages, "node_modules"), folder.path("node_modules"));
  folder.write("touba.manifest.json", { manifest_version: "touba-manifest-v1", servers: servers(folder) });
  const run = async (command) => {
    const { code, stdout, stderr } = await finish(folder.spawn(offline(command)));
    assert.equal(code, 0, stderr);
    return stdout;
  };
  await run(["git", "init", "repo"]);
  await run([...TOUBA, "mcp", "pin"]);
  await run([...TOUBA, "mcp", "pin", "--check"]);

  const steps = [
    ["browser_navigate", { url: PAGE }],
    ["browser_take_screenshot", {}],
    ["browser_click", { target: "button" }],
    ["browser_snapshot", {}],
    ["read_text_file", { path: folder.path("docs/a.txt") }],
    ["read_text_file", { path: folder.path("private.txt") }],
    ["git_status", { repo_path: folder.path("repo") }],
  ];
  const clients = {
    "the TypeScript SDK 1": [1, "node", "client.mjs"],
    "the TypeScript SDK 2": [2, "node", "client.mjs"],
    "the Python SDK": [2, join(python, "venv/bin/python"), "client.py"],
  };
  for (const [name, [version, ...client]] of Object.entries(clients)) {
    await t.step(name, async () => {
      folder.write("steps.json", {
        version,
        command: [...TOUBA, "mcp", "serve", "--manifest", "touba.manifest.json"],
        steps,
      });
      const { names, results, forms } = JSON.parse(await run(client));
      const [, screenshot, , snapshot, read, outside, status] = results;
      const said = JSON.stringify(results, (key, value) => key === "data" ? "…" : value);
      assert.deepEqual(results.filter(({ isError }) => isError), [outside], said);
      assert.deepEqual(["browser_click", "write_file"].map((tool) => names.includes(tool)), [true, false]);
      assert.match(atob(screenshot.content.find(({ type }) => type === "image").data), /^.PNG/);
      assert.deepEqual(forms.map((form) => form.match(/^Approve (\w+)/)?.[1]), ["browser_click"]);
      assert.match(snapshot.content[0].text, /button "Paid"/);
      assert.deepEqual(read.structuredContent, { content: "première" });
      assert.match(status.content[0].text, /new\.txt/);
    });
  }
});
