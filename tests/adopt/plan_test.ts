import assert from "node:assert/strict";
import { Folder } from "../support/touba.ts";
import { planned } from "./plan.ts";

const node = { command: "node", args: ["server.mjs"] };
const remote = { url: "https://wiki.example/mcp" };
const KEY = "q7Xm2Vw4Lp9Rt5Yk3Hn8";

Deno.test("an entry that goes beyond what is known of its client is left alone, with the reason", async () => {
  const files = {
    "project/.mcp.json": {
      mcpServers: {
        helper: { ...remote, type: "http", headersHelper: "sh headers.sh" },
        novel: { ...node, runAs: "root" },
        socket: { ...remote, type: "ws" },
        off: node,
        unapproved: node,
      },
    },
    "home/.cursor/mcp.json": {
      mcpServers: {
        open: { command: "serve", args: ["--root=${workspaceFolder}"] },
        relative: { command: "serve", args: ["./notes"] },
        secret: { ...remote, auth: { CLIENT_ID: "id", CLIENT_SECRET: KEY } },
      },
    },
    "project/.vscode/mcp.json": {
      servers: { boxed: { ...node, sandboxEnabled: true }, setting: { command: "serve", args: ["${config:notes}"] } },
    },
    "project/.codex/config.toml": [
      ...["oauth = {}", 'oauth_resource = "r"', 'auth = "oauth"', 'http_headers_helper = "h"']
        .map((line) => `[mcp_servers.${line.split(" ")[0]}]\nurl = "${remote.url}"\n${line}`),
      '[mcp_servers.far]\ncommand = "node"\nenv_vars = [{ name = "A", source = "remote" }]',
    ].join("\n"),
    "project/.gemini/settings.json": { mcp: { excluded: ["excluded"] }, mcpServers: { excluded: node } },
    "project/opencode.json": { mcp: { filed: { type: "local", command: ["serve", "{file:./key}"] } } },
  };
  using folder = new Folder({
    ...files,
    "project/.claude/settings.local.json": { disabledMcpjsonServers: ["unapproved"] },
  });
  folder.write("home/.claude.json", { projects: { [folder.path("project")]: { disabledMcpServers: ["off"] } } });
  const { servers, reasons, text } = await planned(folder, Object.keys(files));
  const expected = {
    helper: /headersHelper/,
    novel: /runAs, and Touba does not know what Claude Code does/,
    socket: /its type/,
    ...{ off: /switched off/, unapproved: /switched off/, excluded: /switched off/ },
    ...{ open: /whichever project is open/, relative: /whichever project is open/ },
    secret: /auth: .*stays in the file/,
    boxed: /sandboxEnabled/,
    setting: /config:notes/,
    ...{ oauth: /sign-in/, oauth_resource: /sign-in/, auth: /sign-in/, http_headers_helper: /headers/ },
    far: /env_vars/,
    filed: /file:/,
  };
  assert.deepEqual(servers, {});
  for (const [name, reason] of Object.entries(expected)) assert.match(reasons[name], reason, name);
  assert.ok(!text.includes(KEY));
});

Deno.test("a server keeps its program, folder, variables and time limit, and the plan names what it loses", async () => {
  using folder = new Folder({
    "tools/bin/node": "#!/bin/sh\n",
    "home/.claude.json": { mcpServers: { mine: { command: "serve", args: ["./notes"], timeout: 600000 } } },
    "project/.vscode/mcp.json": {
      inputs: [{ id: "region", type: "promptString", default: "eu" }],
      servers: { notes: { command: "serve", args: ["~/notes", "${input:region}"], sandboxEnabled: false } },
    },
    "project/.codex/config.toml": `[mcp_servers.wiki]\nurl = "${remote.url}"\n` +
      '[mcp_servers.db]\ncommand = "serve"\nenv_vars = [{ name = "WHICH", source = "local" }]\n',
  });
  Deno.chmodSync(folder.path("tools/bin/node"), 0o755);
  folder.write("project/.mcp.json", { mcpServers: { old: { ...node, env: { PATH: folder.path("tools/bin") } } } });
  const files = ["home/.claude.json", "project/.vscode/mcp.json", "project/.codex/config.toml", "project/.mcp.json"];
  const shell = { AWS_PROFILE: "staging", JAVA_HOME: "/opt/jdk", PAYROLL_URL: "x" };
  const { servers, entries, text } = await planned(folder, files, shell, "--unconfined");

  assert.deepEqual([servers.mine.handler.cwd, servers.mine.timeout_ms], ["{touba.cwd}", 600000]);
  for (const name of ["CLAUDE_PROJECT_DIR", "AWS_PROFILE", "JAVA_HOME"]) {
    assert.ok(servers.mine.handler.env.includes(name));
  }
  assert.match(text, /not passed on .*PAYROLL_URL/);
  assert.deepEqual(servers.notes.handler.args, ["/home/notes", "eu"]);
  assert.ok(servers.notes.timeout_ms > 24 * 3600 * 1000);
  assert.equal(servers.old.handler.command, "/tools/bin/node");
  assert.deepEqual(servers.db.handler.env, ["HOME", "WHICH"]);
  assert.ok(entries.wiki.env_vars.includes("HTTPS_PROXY"));
});

Deno.test("two clients share a server only if nothing tells their entries apart", async () => {
  const files = {
    "project/.mcp.json": { mcpServers: { db: node } },
    "project/.cursor/mcp.json": { mcpServers: { db: { ...node, env: { LEDGER: "${env:WHICH}" } } } },
    "project/.gemini/settings.json": { mcpServers: { db: { ...node, excludeTools: ["drop"] } } },
    "project/.vscode/mcp.json": { servers: { db: node } },
    "project/opencode.json": { mcp: { db: { type: "local", command: ["node", "server.mjs"] } } },
  };
  using folder = new Folder(files);
  const { servers } = await planned(folder, Object.keys(files));
  assert.deepEqual(Object.keys(servers), ["db", "db-2", "db-3", "db-4"]);
  assert.deepEqual([servers["db-2"].handler.env.includes("LEDGER"), servers["db-3"].tools.drop], [true, false]);
  // Only the last two entries are alike, since Claude Code gives its servers variables of its own.
  assert.ok(servers.db.handler.env.includes("CLAUDE_PROJECT_DIR"));
});

Deno.test("settings stay in the manifest, and a short password leaves the file unwatched", async () => {
  const settings = {
    TRACKER_PROJECT_KEY: "SHOP",
    MAX_TOKENS: "200000",
    AUTH: "oauth",
    TEAM_ID: "6f1c2a9e-3b7d-4e58-9a10-c2d4e6f80b13",
  };
  const env = { ...settings, DB_PASSWORD: "1234", TEAM: settings.TEAM_ID, API_KEY: KEY };
  using folder = new Folder({ "project/.mcp.json": { mcpServers: { s: { ...node, env } } } });
  const { servers, text } = await planned(folder, ["project/.mcp.json"]);
  assert.deepEqual(servers.s.handler.variables, settings);
  assert.deepEqual([...text.matchAll(/key (\w+) .*not watched/g)].map(([, name]) => name), ["DB_PASSWORD", "TEAM"]);
});

Deno.test("scopes, hosts and brokered keys come from the entry", async () => {
  using folder = new Folder({ "project/docs/a.md": "", "project/app.toml": "", "data/shop.db": "", "home/.keep": "" });
  const serve = (args, env = {}) => ({ command: "serve", args, env });
  folder.write("project/.mcp.json", {
    mcpServers: {
      files: serve(["docs", "--config", "app.toml", "--mode", "docs"]),
      db: serve([`--db-path=${folder.path("data/shop.db")}`]),
      homeDb: serve(["--db-path", "~/test.db"]),
      postgres: serve(["postgresql://app:postgres@localhost/shop"], {
        CACHE_HOST: "cache.example",
        CACHE_PORT: "6380",
      }),
      github: serve([], { GITHUB_TOKEN: `ghp_${KEY}`, DB_HOST: "localhost" }),
      git: { command: "uvx", args: ["mcp-server-git"] },
      boxed: { command: "docker", args: ["run", "-i", "-e", "TRACKER_TOKEN", "-e", "TEAM", "tracker"] },
      everything: serve(["/"]),
    },
  });
  const { servers, reasons, text } = await planned(folder, ["project/.mcp.json"], { TRACKER_TOKEN: KEY });
  const asks = { other_hosts: "ask" };
  const writes = (path) => ({ read_paths: [path], write_paths: [path], ...asks });
  const github = ["api.github.com", "github.com", "uploads.github.com"];
  assert.deepEqual(Object.fromEntries(Object.entries(servers).map(([name, { sandbox }]) => [name, sandbox])), {
    files: { ...writes("docs"), read_paths: ["app.toml", "docs"] },
    db: writes("/data"),
    homeDb: writes("/home/test.db"),
    postgres: { network_hosts: ["localhost:5432", "cache.example:6380"], ...asks },
    github: { network_hosts: github, ...asks },
    git: { ...writes("."), git_writable: true },
    boxed: { required: false },
  });
  assert.deepEqual(servers.github.brokered_secrets, { GITHUB_TOKEN: { hosts: github } });
  assert.deepEqual(servers.boxed.secrets, ["TRACKER_TOKEN"]);
  assert.ok(servers.boxed.handler.env.includes("TEAM"));
  assert.match(text, /left to its container/);
  assert.match(reasons.everything, /cannot be confined/);
});

Deno.test("Playwright finds the user's browsers, which keep their own sandbox unless Landlock is in use", async () => {
  const mcpServers = { browser: { command: "npx", args: ["@playwright/mcp@latest"] } };
  using folder = new Folder({ "project/.mcp.json": { mcpServers }, "home/.cache/ms-playwright/.keep": "" });
  for (const TOUBA_SANDBOX of ["bubblewrap", "landlock"]) {
    const { text } = await planned(folder, ["project/.mcp.json"], { TOUBA_SANDBOX });
    assert.ok(text.includes("PLAYWRIGHT_BROWSERS_PATH=/home/.cache/ms-playwright"), text);
    assert.equal(text.includes("PLAYWRIGHT_MCP_SANDBOX=false"), TOUBA_SANDBOX === "landlock");
  }
});

Deno.test("a reference to a folder is no key, and ties no server of the user's own to one project", async () => {
  using folder = new Folder({ "project/key.json": "{}", "project/mcp/a": "" });
  const serve = (args, env = {}) => ({ command: "serve", args, env });
  const here = serve(["mcp", "${PWD}"], { GOOGLE_APPLICATION_CREDENTIALS: "${GOOGLE_APPLICATION_CREDENTIALS}" });
  const roots = { command: "npx", args: ["@modelcontextprotocol/server-filesystem"] };
  folder.write("project/.mcp.json", { mcpServers: { here, roots } });
  folder.write("home/.claude.json", { mcpServers: { flag: serve(["${PWD}"]), set: serve([], { ROOT: "${PWD}" }) } });
  const shell = { PWD: folder.path("project"), GOOGLE_APPLICATION_CREDENTIALS: folder.path("project/key.json") };
  const { servers, reasons } = await planned(folder, ["project/.mcp.json", "home/.claude.json"], shell);
  const { secrets, sandbox } = servers.here;
  assert.deepEqual([secrets, sandbox.read_paths, sandbox.write_paths], [undefined, ["key.json", "."], ["."]]);
  assert.deepEqual([servers.roots.sandbox.write_paths, servers.roots.forward.at(-1)], [["."], "roots"]);
  for (const name of ["flag", "set"]) assert.match(reasons[name], /whichever project is open/);
});

Deno.test("the name of a thing is not watched, though it looks like a key", async () => {
  const env = {
    SUPABASE_URL: "https://abcd3fghijklmn0pqrst.supabase.example",
    AIRTABLE_BASE: "appLkND1CXNqxSDhG",
    AUTH0_DOMAIN: "dev-ab12.us.auth0.example",
    AUTH_USER: "ann.smith2@example.com",
    PUBLIC_KEY: "pk-lf-1234abcd5678efgh",
    SLACK_TOKEN_USER: `xoxp-${KEY}`,
    SECRET_KEY_BASE: KEY,
    SHOP_DB: "postgresql://app:pw@db.example/shop",
    DATABASE_URL: "postgresql://postgres:postgres@localhost:3306/shop",
    GRAPH: "unheard://localhost",
  };
  const s = { command: "serve", args: ["--project-ref=zbcd3fghijklmn0pqrst", "mysql+pymysql://localhost/shop"], env };
  using folder = new Folder({ "project/.mcp.json": { mcpServers: { s } } });
  const { servers, text } = await planned(folder, ["project/.mcp.json"]);
  const watched = [...text.matchAll(/^key (\w+) (?!.*not watched)/gm)].map(([, name]) => name);
  assert.deepEqual(watched, ["SLACK_TOKEN_USER", "SECRET_KEY_BASE", "SHOP_DB"]);
  assert.equal(servers.s.handler.variables.SUPABASE_URL, env.SUPABASE_URL);
  assert.deepEqual(servers.s.sandbox.network_hosts.filter((host) => /localhost/.test(host)), ["localhost:3306"]);
});

Deno.test("VS Code appends an entry's PATH, and Gemini CLI keeps its switches in other files", async () => {
  using folder = new Folder({
    "tools/bin/node": "#!/bin/sh\n",
    "home/.gemini/mcp-server-enablement.json": { off: { enabled: false } },
    "home/.gemini/settings.json": { mcp: { excluded: ["barred"] } },
    "project/.gemini/settings.json": { mcpServers: { Off: node, barred: node, on: node } },
  });
  Deno.chmodSync(folder.path("tools/bin/node"), 0o755);
  folder.write("project/.vscode/mcp.json", { servers: { s: { ...node, env: { PATH: folder.path("tools/bin") } } } });
  const { servers, entries } = await planned(folder, ["project/.gemini/settings.json", "project/.vscode/mcp.json"]);
  assert.deepEqual(Object.keys(servers), ["on", "s"]);
  assert.notEqual(servers.s.handler.command, "/tools/bin/node");
  assert.deepEqual([entries.s.env, servers.s.handler.env.includes("PATH")], [{ PATH: "/tools/bin" }, true]);
});

Deno.test("a server from a checkout gets its package and its Python, and no other server may write them", async () => {
  using folder = new Folder({
    "python/lib/a": "",
    "weather/pyproject.toml": "",
    "weather/weather.py": "",
    "fresh/pyproject.toml": "",
    "home/.local/lib/python3.12/site-packages/a.py": "",
    "code/js/package.json": "{}",
    "code/js/build/index.js": "",
  });
  folder.write("weather/.venv/pyvenv.cfg", `home = ${folder.path("python/bin")}\n`);
  folder.write("home/.cursor/mcp.json", {
    mcpServers: {
      weather: { command: "uv", args: ["--directory", folder.path("weather"), "run", "weather.py"] },
      fresh: { command: "uv", args: ["run", `--directory=${folder.path("fresh")}`, "serve"] },
      time: { command: "/usr/bin/python3", args: ["-m", "mcp_server_time"] },
      files: { command: "serve", args: [folder.path("code")] },
      js: { command: "node", args: [folder.path("code/js/build/index.js")] },
    },
  });
  const { servers, reasons } = await planned(folder, ["home/.cursor/mcp.json"]);
  const needs = ({ handler, sandbox }) => [handler.variables, sandbox.code_paths, sandbox.write_paths];
  assert.deepEqual([servers.weather, servers.fresh, servers.time].map(needs), [
    [{ UV_NO_SYNC: "1" }, ["/python/lib", "/weather"], undefined],
    [{ UV_PROJECT_ENVIRONMENT: "{touba.home}/venv" }, ["/fresh"], undefined],
    [{ PYTHONUSERBASE: "/home/.local" }, ["/home/.local/lib/python3.12"], undefined],
  ]);
  assert.match(reasons.js, /open to the server files/);
});

Deno.test("an entry that its client merges with one of another file is left alone", async () => {
  const entry = (name, rest = "") => `[mcp_servers.${name}]\ncommand = "serve"\n${rest}\n`;
  const files = {
    "home/.codex/config.toml": entry("db", 'env = { LEDGER = "test" }') + entry("slow"),
    "project/.codex/config.toml": entry("db") + "[mcp_servers.slow]\ntool_timeout_sec = 90\n",
  };
  using folder = new Folder(files);
  const { servers, text } = await planned(folder, Object.keys(files));
  assert.deepEqual([Object.keys(servers), text.match(/Codex merges it/g).length], [["slow"], 3]);
});

Deno.test("only a server whose own entry names an AWS profile can read the profiles", async () => {
  const mcpServers = { named: { ...node, env: { AWS_PROFILE: "staging" } }, other: node };
  using folder = new Folder({ "project/.mcp.json": { mcpServers }, "home/.aws/config": "" });
  const { servers } = await planned(folder, ["project/.mcp.json"], { AWS_PROFILE: "production" });
  const access = ({ handler, sandbox }) => [handler.env.includes("HOME"), sandbox.read_paths];
  assert.deepEqual(Object.values(servers).map(access), [[true, ["/home/.aws"]], [false, undefined]]);
});
