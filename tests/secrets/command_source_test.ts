import assert from "node:assert/strict";
import { openSecrets } from "../../src/platform/secrets/open_secrets.ts";
import { callOf, codeOf, FILES, gatewayFolder, openTool, scripted } from "../mcp/gateway.ts";
import { finish, Folder } from "../support/touba.ts";
import { assertNoPiece, profileOf, refusal, S } from "./support.ts";

function profileWith(folder, entry) {
  folder.write("config/profile.json", profileOf({ API_KEY: { source: "command", ...entry } }));
  const secrets = openSecrets(folder.path("config/profile.json"));
  return { secrets, resolve: () => secrets.current().resolve("API_KEY", Date.now()) };
}

Deno.test("a command runs when its value is first needed, and again only after ttl_ms", async () => {
  using folder = new Folder({ "config/get.sh": 'echo run >> runs; printf "%s\\r\\n" "$1"' });
  const { secrets, resolve } = profileWith(folder, { command: ["sh", "get.sh", `${S} $(id) *`], ttl_ms: 1000 });
  const view = secrets.current();
  assert.ok(!folder.exists("config/runs"));
  assert.deepEqual([view.resolve("API_KEY", 0), resolve()], Array(2).fill(`${S} $(id) *`));
  assert.equal(view.guard.find(`${S} $(id) *`), "API_KEY");
  assert.equal(folder.read("config/runs"), "run\n");
  await new Promise((wake) => setTimeout(wake, 1100));
  resolve();
  assert.equal(folder.read("config/runs"), "run\nrun\n");
});

Deno.test("a command that hangs is not run again for each request", () => {
  using folder = new Folder();
  const { resolve } = profileWith(folder, { command: ["sh", "-c", "echo run >> runs; exec sleep 5"], timeout_ms: 500 });
  for (let request = 0; request < 3; request++) refusal(resolve, "SecretNotResolved");
  assert.equal(folder.read("config/runs"), "run\n");
});

Deno.test("a command that gives no value is named by its cause, and nothing that it printed is shown", () => {
  using folder = new Folder({ "config/key": S });
  const cases = [
    [/status 3/, { command: ["sh", "-c", "cat key; cat key >&2; exit 3"] }],
    [/within 200 ms/, { command: ["sh", "-c", "cat key; exec sleep 5"], timeout_ms: 200 }],
    [/more than 65536 bytes/, { command: ["head", "-c", "100000", "/dev/zero"] }],
    [/program was not found/, { command: ["no-such-program-anywhere"] }],
    [/empty in the output of its command/, { command: ["true"] }],
  ];
  for (const [cause, entry] of cases) {
    assert.match(refusal(profileWith(folder, entry).resolve, "SecretNotResolved").message, cause);
  }
  refusal(profileWith(folder, { command: ["touch", "ran"], status: "revoked" }).resolve, "SecretHandleRevoked");
  assert.ok(!folder.exists("config/ran"));
  assert.match(
    refusal(() => profileWith(folder, { command: "pass show a" }), "InvalidSecretsFile").message,
    /no shell/,
  );
});

Deno.test("a key from pass reaches its server, and is watched in results", async () => {
  using folder = gatewayFolder({ s: scripted("s") }, { s: { tools: ["act"] } });
  const env = { GNUPGHOME: folder.path("gnupg"), PASSWORD_STORE_DIR: folder.path("store") };
  Deno.mkdirSync(env.GNUPGHOME, { mode: 0o700 });
  const shell = (script, stdin) => finish(folder.spawn(["sh", "-c", script], { env, stdin }));
  try {
    const setUp = "gpg -q --batch --passphrase '' --quick-gen-key touba future-default default && pass init touba";
    assert.equal((await shell(`${setUp} && pass insert -m api`, `${S}\n`)).code, 0);
    folder.write("secrets.json", profileOf({ API_KEY: { source: "command", command: ["pass", "show", "api"] } }));
    assert.equal((await folder.touba(["secret", "check", "API_KEY", ...FILES.slice(2)], { env })).code, 0);
    assert.equal((await folder.touba(["mcp", "pin", ...FILES], { env })).code, 0);
    await using touba = await folder.serve({ env });
    const told = await touba.call("act", { result: { content: [{ type: "text", text: "$KEY" }] } });
    assert.equal(codeOf(told), "SecretValueInResult");
    assertNoPiece(told.text + touba.stderr);
  } finally {
    await shell("gpgconf --kill all");
  }
});

Deno.test("no scope lets a process write the script that gives a secret", async () => {
  const sandbox = { read_paths: ["."], write_paths: ["bin"] };
  const grants = ["secret_read", "filesystem_read", "filesystem_write"];
  using folder = gatewayFolder({ s: scripted("s", { sandbox, grants }) }, {});
  folder.write("bin/get.sh", `echo ${S}`);
  folder.write("secrets.json", profileOf({ API_KEY: { source: "command", command: ["sh", "bin/get.sh"] } }));
  assert.match((await folder.pin()).stderr, /HandlerSandboxScopeUnsupported.*reaches bin.get.sh, which is protected/);
  folder.write("touba.pins.json", {
    pins_version: "touba-pins-v1",
    servers: { s: { capabilities: {}, prompts: [], tools: [openTool("act")] } },
  });
  const { stdout, stderr } = await folder.touba(["mcp", "serve", ...FILES], {
    stdin: JSON.stringify({ jsonrpc: "2.0", ...callOf(1, "act") }),
  });
  assert.match(stdout + stderr, /reaches bin.get.sh, which is protected/);
});
