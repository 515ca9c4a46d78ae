/** Popular MCP servers, configured as their READMEs say, in a project that is ready to be adopted. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { bridgeRegistries, startMockInternet } from "./mock_internet.ts";
import { installOnce } from "./npm_packages.ts";
import { runOffline } from "./offline.ts";
import { finish, Folder } from "./touba.ts";

export const NOTION_KEY = "ntn_madeUp4Tests7Qx9Lm2Vw4Hk8Rt5Yp1";

/** Runs a script offline, with `uvx` on its PATH. Its first argument is the `bridge` that `popularProject` takes. */
export async function runWithRegistries(script: URL, args: string[] = [], variables = {}) {
  const uv = await installOnce([["python3", "-m", "pip", "install", "--quiet", "--target", ".", "uv==0.14.0"]]);
  using bridge = new Folder();
  using _open = await bridgeRegistries(bridge.root);
  return await runOffline(script, [bridge.root, ...args], [join(uv, "bin"), "/usr/bin"], variables);
}

/** The versions are fixed so that a test does not change under us. */
export function popularServers(project: string) {
  return {
    filesystem: { command: "npx", args: ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31", project] },
    memory: { command: "npx", args: ["-y", "@modelcontextprotocol/server-memory@2026.8.31"] },
    git: { command: "uvx", args: ["mcp-server-git@2026.10.19", "--repository", project] },
    fetch: { command: "uvx", args: ["mcp-server-fetch@2026.10.24"] },
    // It does not start on version 2 of the Python SDK, and does not say so in its requirements.
    sqlite: { command: "uvx", args: ["--with", "mcp<2", "mcp-server-sqlite@2025.4.25", "--db-path", "~/test.db"] },
    playwright: {
      command: "npx",
      args: ["@playwright/mcp@0.0.88", "--executable-path", "/usr/bin/chromium", "--headless", "--no-sandbox"],
    },
    notion: { command: "npx", args: ["-y", "@notionhq/notion-mcp-server@2.5.2"], env: { NOTION_TOKEN: NOTION_KEY } },
  };
}

/** A fresh home, and beside it `project/`, a git repository. `sites` are served besides Notion's API and `docs.example`. */
export async function popularProject(bridge: string, sites = {}) {
  const folder = new Folder({
    "home/.gitconfig": "[user]\nname = Tester\nemail = tester@example.com\n",
    "project/notes.txt": "Tea at four.\n",
  });
  const internet = await startMockInternet(folder, bridge, {
    "api.notion.com": (request: Request) =>
      request.headers.get("authorization") === `Bearer ${NOTION_KEY}`
        ? Response.json({ object: "user", name: "Mock bot" })
        : Response.json({ message: "unauthorized" }, { status: 401 }),
    "docs.example": (request: Request) =>
      request.url.endsWith("/robots.txt") ? new Response("") : new Response(
        "<html><title>Kettle</title><body><article><h1>Kettle</h1><p>Boil the water first.</p></article></body></html>",
        { headers: { "content-type": "text/html" } },
      ),
    ...sites,
  });
  const env = { ...internet.env, HOME: folder.path("home"), XDG_DATA_HOME: folder.path("home/.local/share") };
  for (const args of ["init -q", "add .", "commit -qm First"]) {
    assert.equal((await finish(folder.spawn(["git", ...args.split(" ")], { cwd: "project", env }))).code, 0);
  }
  return { folder, internet, env, [Symbol.dispose]: () => folder[Symbol.dispose]() };
}
