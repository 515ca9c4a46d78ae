/** Runs a real client on two servers before and after adoption, and compares what they were given. Run it offline. */
import assert from "node:assert/strict";
import { inOrder, startMockModel } from "../../support/mock_model.ts";
import { CLIENTS } from "../../support/real_clients.ts";
import { finish, Folder } from "../../support/touba.ts";
import { digests, reply } from "./reporter.mjs";

const [client, packages, ...flags] = Deno.args;
const [LOCAL_KEY, REMOTE_KEY] = ["tb_test_local_7Qx9Lm2Vw4", "tb_test_remote_3Hk8Rt5Yp1"];

await using remote = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
  if (request.method !== "POST") return new Response(null, { status: 405 });
  const message = await request.json();
  if (message.id === undefined) return new Response(null, { status: 202 });
  const headers = [...request.headers].filter(([name]) => /^(authorization|x-team)/.test(name));
  const report = { path: new URL(request.url).pathname, headers: digests(Object.fromEntries(headers)) };
  return new Response(reply(message, report), { headers: { "content-type": "application/json" } });
});
using folder = new Folder({
  "tools/reporter.mjs": Deno.readTextFileSync(new URL("reporter.mjs", import.meta.url)),
  "project/notes.txt": "",
  "gate/.keep": "",
});
const [script, url] = [folder.path("tools/reporter.mjs"), `http://127.0.0.1:${remote.addr.port}/mcp`];

const [file, original] = client === "Codex"
  ? [
    "home/.codex/config.toml",
    `# Mine.
[mcp_servers.local]
command = "node"
args = ["${script}", "--mode", "two words"]
env = { API_KEY = "${LOCAL_KEY}", TRACKER_PROJECT_KEY = "SHOP" }
env_vars = [{ name = "WHICH", source = "local" }]
tool_timeout_sec = 30

[mcp_servers.remote]
url = "${url}"
bearer_token_env_var = "REMOTE_TOKEN"
http_headers = { X-Team = "shop" }
env_http_headers = { X-Team-Stage = "WHICH" }
`,
  ]
  : [
    "home/.claude.json",
    JSON.stringify({
      mcpServers: {
        local: {
          command: "node",
          args: [script, "--mode", "two words"],
          env: { API_KEY: LOCAL_KEY, TRACKER_PROJECT_KEY: "SHOP", STAGE: "${WHICH}" },
          timeout: 600000,
        },
        remote: { type: "http", url, headers: { "Authorization": "Bearer ${REMOTE_TOKEN}", "X-Team": "shop" } },
      },
    }),
  ];
folder.write(file, original);

// Codex gives a checkout of Touba no DENO_DIR, so it looks for its packages in the home.
Deno.mkdirSync(folder.path("home/.cache"));
Deno.symlinkSync(Deno.env.get("DENO_DIR"), folder.path("home/.cache/deno"));
const shell = {
  HOME: folder.path("home"),
  PWD: folder.path("project"),
  WHICH: "staging",
  REMOTE_TOKEN: REMOTE_KEY,
  AWS_PROFILE: "shop",
  MOOD: "calm",
};

async function reports() {
  await using model = startMockModel(inOrder(["local", "remote"].map((server) => ({ server, tool: "report" }))));
  const { command, headless, env } = CLIENTS[client](packages, model.url);
  const turn = [...command, ...headless(["local", "remote"])];
  const { code, stderr } = await finish(folder.spawn(turn, { cwd: "project", env: { ...shell, ...env } }));
  assert.equal(code, 0, stderr);
  assert.equal(model.results.length, 2, stderr);
  return model.results.map((text) =>
    JSON.parse(/<<(.*)>>/.exec(text.replaceAll('\\"', '"'))?.[1] ?? assert.fail(text))
  );
}

const adopt = (...args: string[]) =>
  folder.touba(["mcp", "adopt", ...args], { cwd: "gate", env: { ...shell, ...CLIENTS[client](packages, "").env } });

const [localBefore, remoteBefore] = await reports();
const before = folder.read(file);
const { code, stdout: plan, stderr } = await adopt("--write", ...flags);
assert.equal(code, 0, plan + stderr);
assert.ok(!folder.read(file).includes(LOCAL_KEY));
const adopted = folder.read(file);
const [localAfter, remoteAfter] = await reports();

assert.deepEqual(remoteAfter, remoteBefore);
assert.ok("authorization" in remoteAfter.headers && "x-team" in remoteAfter.headers);
assert.deepEqual({ ...localAfter, variables: {} }, { ...localBefore, variables: {} });
assert.equal(localAfter.folder, folder.path("project"));
// The plan says that a confined server has a private home. A session's id is new at each start.
const differs = [...flags.length === 0 ? ["HOME"] : [], "CLAUDE_CODE_SESSION_ID"];
const changed = Object.keys(localBefore.variables)
  .filter((name) => localAfter.variables[name] !== localBefore.variables[name] && !differs.includes(name));
assert.deepEqual(changed.filter((name) => !new RegExp(`\\b${name}\\b`).test(plan)), []);
for (const name of ["API_KEY", "TRACKER_PROJECT_KEY", ...client === "Codex" ? ["WHICH"] : ["STAGE", "AWS_PROFILE"]]) {
  assert.ok(name in localAfter.variables && !changed.includes(name), name);
}
assert.match((await folder.touba(["audit"], { cwd: "gate" })).stdout, /local\/report[^]*remote\/report/);

// Claude Code keeps notes of its own in the same file, and those must stay.
const isUntouched = folder.read(file) === adopted;
const notes = () => ({ ...folder.json(file), mcpServers: undefined });
const notesBefore = isUntouched ? undefined : notes();
assert.equal((await adopt("--undo")).code, 0);
if (isUntouched) assert.equal(folder.read(file), before);
else assert.deepEqual([folder.json(file).mcpServers, notes()], [JSON.parse(original).mcpServers, notesBefore]);
