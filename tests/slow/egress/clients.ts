/** Run by `egress_test.ts`, as root of a network namespace. Touba and PostgreSQL run as another user. */
import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { finish, until } from "../../support/touba.ts";
import { HOSTS, KEY, startServices } from "./services.ts";

const ROOT = Deno.env.get("EGRESS_FOLDER")!;
const PROJECT = join(ROOT, "project");
const USER = "61003";

// Only the machine's own root has a second user to become. Any other gets a new name for itself.
const AS_USER = Deno.readTextFileSync("/proc/self/uid_map").includes("4294967295")
  ? ["setpriv", "--reuid", USER, "--regid", USER, "--clear-groups", "--inh-caps=-all"]
  : ["unshare", "--map-user", USER, "--map-group", USER];
const ENV = { PATH: "/usr/bin:/bin", HOME: join(ROOT, "home"), NODE_EXTRA_CA_CERTS: join(ROOT, "ca.pem"), KEY };

function start([command, ...args]: string[], cwd = PROJECT) {
  return new Deno.Command(command, { args, cwd, env: ENV, clearEnv: true, stdout: "piped", stderr: "piped" }).spawn();
}

async function run(command: string[], cwd?: string) {
  const { code, stdout, stderr } = await finish(start(command, cwd));
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}

const write = (name: string, value: unknown) =>
  Deno.writeTextFileSync(join(PROJECT, name), typeof value === "string" ? value : JSON.stringify(value));

const newKey = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"];
await run([...newKey, "-keyout", "ca.key", "-out", "ca.pem", "-subj", "/CN=Test CA"], ROOT);
await run([
  ...[...newKey, "-keyout", "key.pem", "-out", "cert.pem", "-subj", "/CN=mock", "-CA", "ca.pem", "-CAkey", "ca.key"],
  ...["-addext", "basicConstraints=CA:false", "-addext", `subjectAltName=${HOSTS.map((host) => `DNS:${host}`)}`],
], ROOT);
await run(["git", "init", "--bare", "repositories/acme/app.git"], ROOT);
const [cert, key] = ["cert.pem", "key.pem"].map((name) => Deno.readTextFileSync(join(ROOT, name)));
const authorized = await startServices({ cert, key }, join(ROOT, "repositories"));

Deno.mkdirSync(ENV.HOME);
Deno.chmodSync(ROOT, 0o755);
if (AS_USER[0] === "setpriv") await run(["chown", `${USER}:${USER}`, PROJECT, ENV.HOME]);
write("secrets.json", { secrets_version: "touba-secrets-v1", secrets: { API_KEY: { source: "env", name: "KEY" } } });

const TOUBA = [...AS_USER, join(ROOT, "touba")];
const FILES = ["--manifest", "manifest.json", "--secrets", "secrets.json"];
const GRANTS = ["network", "secret_read", "process", "filesystem_read"];

/** The mock is on loopback, so its address is listed beside its names. */
const LISTED = [...HOSTS, "127.0.0.1:443"];
const BROKERED = { API_KEY: { hosts: HOSTS.filter((host) => !host.startsWith("s3.")) } };

const NODE = { command: "node", args: ["handlers/clients.mjs"] };
const DENO = { command: "deno", args: ["handlers/clients.mjs"] };
const PYTHON = { command: ".venv/bin/python", args: ["handlers/clients.py"] };
const SHELL = { command: "sh", args: ["handlers/clients.sh"] };

async function call(handler, input: string, sandbox, brokered_secrets = BROKERED, timeout_ms = 120_000) {
  const needs = `    requires ${GRANTS.join(", ")}\n    secrets API_KEY\n`;
  write("demo.tb", `module demo\n\ntool Work\n    takes input as Text\n    gives Text\n${needs}`);
  const binding = { handler: { kind: "process", ...handler }, grants: GRANTS, secrets: ["API_KEY"], timeout_ms };
  const bindings = { "tool:demo/Work": { ...binding, sandbox, brokered_secrets } };
  write("manifest.json", { manifest_version: "touba-manifest-v1", bindings });
  const flags = ["--inputs-json", JSON.stringify({ input }), "--output", "json", "--handler-logs"];
  const { stdout, stderr } = await finish(start([...TOUBA, "run", "demo.tb", ...FILES, ...flags]));
  assert.ok(!(stdout + stderr).includes(KEY));
  return { ...JSON.parse(stdout || "{}"), stderr };
}

async function assertWorks(...parts: Parameters<typeof call>) {
  const { result, stderr } = await call(...parts);
  assert.equal(result, "ok", stderr);
}

const test = (name: string, fn) => Deno.test({ name, fn, sanitizeOps: false, sanitizeResources: false });

const SANDBOXED = { required: true, network_hosts: LISTED };
const JAVASCRIPT = ["fetch", "https", "octokit", "stripe", "openai"];

for (
  const [where, handler, sandbox, clients] of [
    ["Node in the OS sandbox", NODE, SANDBOXED, JAVASCRIPT],
    ["deno with no OS sandbox", DENO, { required: false, network_hosts: LISTED }, JAVASCRIPT],
    ["deno in the OS sandbox", DENO, SANDBOXED, ["fetch", "https"]],
    ["Python in the OS sandbox", PYTHON, SANDBOXED, ["requests", "httpx", "urllib"]],
    ["a shell in the OS sandbox", SHELL, SANDBOXED, ["curl", "git"]],
    ["Python with no sandbox", PYTHON, { required: false }, ["requests", "httpx"]],
    ["a shell with no sandbox", SHELL, { required: false }, ["curl"]],
  ]
) {
  for (const client of clients) {
    test(`${client}, under ${where}, is authorised with a placeholder`, async () => {
      authorized.length = 0;
      await assertWorks(handler, client, sandbox);
      assert.ok(authorized.length > 0);
      if (client === "git") {
        assert.match(await run(["git", "log", "main"], join(ROOT, "repositories/acme/app.git")), /Add a file/);
      }
    });
  }
}

test("a client that ignores the proxy, with no sandbox, sends only the placeholder", async () => {
  authorized.length = 0;
  const { status } = await call(NODE, "octokit", { required: false });
  assert.deepEqual([status, authorized], ["failure", []]);
});

test("Notion's MCP server is authorised with a placeholder", async () => {
  const notion = {
    handler: { kind: "mcp", command: "node_modules/.bin/notion-mcp-server", variables: { NOTION_TOKEN: "{API_KEY}" } },
    grants: ["network", "secret_read"],
    secrets: ["API_KEY"],
    sandbox: SANDBOXED,
    brokered_secrets: BROKERED,
    tools: { "*": {} },
  };
  write("manifest.json", { manifest_version: "touba-manifest-v1", servers: { notion } });
  await run([...TOUBA, "mcp", "pin", ...FILES]);
  const [command, ...args] = [...TOUBA, "mcp", "serve", ...FILES];
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command, args, cwd: PROJECT, env: ENV }));
  const result = await client.callTool({ name: "API-get-self", arguments: {} }).finally(() => client.close());
  assert.match(result.content[0].text, /"id":"ok"/);
  assert.equal(authorized.at(-1), "GET api.notion.com/v1/users/me");
  Deno.removeSync(join(PROJECT, "touba.pins.json"));
});

for (const required of [false, true]) {
  test(`the S3 client, pino and fast-glob work in a deno handler, ${required ? "in" : "without"} the OS sandbox`, async () => {
    const handler = { ...DENO, env: ["NODE_EXTRA_CA_CERTS"] };
    for (const client of ["s3", "pino", "glob"]) await assertWorks(handler, client, { ...SANDBOXED, required }, {});
  });
}

for (const [handler, required] of [[DENO, false], [NODE, true]]) {
  test(`under ${handler.command}, a host that is not listed is named, whatever a library makes of it`, async () => {
    for (const [client, host] of [["stripe", "api.stripe.com"], ["octokit", "api.github.com"]]) {
      const { stderr, trace } = await call(
        handler,
        client,
        { required, network_hosts: ["api.openai.com"] },
        {},
        10_000,
      );
      assert.match(stderr, new RegExp(`${host}(:443)? is not in sandbox.network_hosts`));
      assert.doesNotMatch(stderr, /raise timeout_ms/);
      assert.ok(
        trace.events.some(({ kind, payload }) => kind === "network_access_refused" && payload.host.startsWith(host)),
      );
    }
    assert.match(await run([...TOUBA, "audit", "--refused"]), /api\.stripe\.com/);
  });
}

test("pg reaches PostgreSQL on a listed port, and on no other", async () => {
  const bin = join("/usr/lib/postgresql", readdirSync("/usr/lib/postgresql").at(-1)!, "bin");
  const data = join(ENV.HOME, "postgres");
  // PostgreSQL will not run as a user that has no name.
  Deno.writeTextFileSync(join(ROOT, "passwd"), `desk:x:${USER}:${USER}::/:/bin/sh\n`);
  await run(["mount", "--bind", join(ROOT, "passwd"), "/etc/passwd"]);
  await run([...AS_USER, join(bin, "initdb"), "--no-sync", "--auth=trust", data]);
  const postgres = start([...AS_USER, join(bin, "postgres"), "-D", data, "-k", "", "-h", "127.0.0.1", "-p", "5432"]);
  try {
    await until(
      async () => (await finish(start([...AS_USER, join(bin, "pg_isready"), "-h", "127.0.0.1"]))).code === 0,
      "it is up",
    );
    for (const handler of [NODE, DENO]) {
      await assertWorks(handler, "pg 5432", { required: true, network_hosts: ["localhost:5432"] }, {});
    }
    const { stderr } = await call(NODE, "pg 5432", { required: true, network_hosts: ["localhost:5433"] }, {});
    assert.match(stderr, /ECONNREFUSED.*127.0.0.1:5432 is not in sandbox.network_hosts/);
  } finally {
    postgres.kill("SIGINT");
    await finish(postgres);
  }
});

Deno.test("Debian's Chromium starts in the OS sandbox", { ignore: !existsSync("/usr/bin/chromium") }, async () => {
  await assertWorks(SHELL, "chromium", { required: true, network_hosts: [] }, {});
});
