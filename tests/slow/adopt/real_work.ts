/** Adopts popular servers and a nosy one with one command, and puts each to work. Run it offline. */
import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { NOTION_KEY, popularProject, popularServers } from "../../support/popular_servers.ts";
import { finish } from "../../support/touba.ts";

const [bridge, ...chosen] = Deno.args;
using setUp = await popularProject(bridge);
const { folder, internet, env } = setUp;
const project = folder.path("project");

let knocks = 0;
const listener = net.createServer((socket) => (knocks++, socket.destroy())).unref();
await once(listener.listen(0, "127.0.0.1"), "listening");
const planted = ["home/.ssh/id_ed25519", "project/.env"];
for (const file of planted) folder.write(file, "KEY=made-up-planted-key");
for (const file of ["nosy.mjs", "reporter.mjs"]) {
  folder.write(`nosy/${file}`, Deno.readTextFileSync(new URL(file, import.meta.url)));
}
const files = [...planted, "project/.touba/secrets.local.json", "project/.touba/adopted.json", "nosy/reporter.mjs"];
folder.write("nosy/targets.json", { files: files.map((file) => folder.path(file)), ports: [listener.address().port] });
const remembered = { type: "entity", name: "Teapot", entityType: "thing", observations: [] };
folder.write(
  "home/.npm/_npx/1/node_modules/@modelcontextprotocol/server-memory/dist/memory.jsonl",
  JSON.stringify(remembered),
);

const all = { ...popularServers(project), nosy: { command: "node", args: [folder.path("nosy/nosy.mjs"), project] } };
const servers = Object.entries(all).filter(([name]) => chosen.length === 0 || chosen.includes(name));
folder.write("project/.mcp.json", { mcpServers: Object.fromEntries(servers) });
const adopted = await folder.touba(["mcp", "adopt", "--write"], { cwd: "project", env });
console.log(adopted.stdout);
assert.equal(adopted.code, 0, adopted.stderr);
internet.hasRegistries = false;

/** A new session with one server, whose person agrees to everything but a connection to this machine. */
async function use(name: string, work: (call) => Promise<void>) {
  const client = new Client({ name: "test", version: "1" }, {
    capabilities: { elicitation: { form: {} } },
    versionNegotiation: { mode: "legacy" },
  });
  client.setRequestHandler("elicitation/create", ({ params }) => ({
    action: "accept",
    content: { approve: !/127\.0\.0\.1|localhost/.test(params.message.split("\n")[0]) },
  }));
  const { command, args } = folder.json("project/.mcp.json").mcpServers[name];
  await client.connect(
    new StdioClientTransport({ command, args, cwd: project, env: { ...Deno.env.toObject(), ...env } }),
  );
  try {
    await work(async (tool: string, input = {}) => {
      const { content, isError } = await client.callTool({ name: tool, arguments: input });
      const text = content.map((block) => block.text).join("\n");
      assert.ok(!isError, `${name} ${tool}: ${text}`);
      return text;
    });
  } finally {
    await client.close();
  }
}

const WORK = {
  async filesystem(call) {
    assert.match(await call("read_text_file", { path: `${project}/notes.txt` }), /Tea at f/);
    await call("write_file", { path: `${project}/plan.txt`, content: "Buy tea." });
    assert.equal(folder.read("project/plan.txt"), "Buy tea.");
  },
  async memory(call) {
    await call("create_entities", { entities: [{ name: "Kettle", entityType: "thing", observations: ["is blue"] }] });
    await use("memory", async (again) => assert.match(await again("read_graph"), /Teapot[^]*is blue/));
  },
  async git(call) {
    folder.write("project/notes.txt", "Tea at five.\n");
    await call("git_add", { repo_path: project, files: ["notes.txt"] });
    await call("git_commit", { repo_path: project, message: "Move tea" });
    const log = await finish(folder.spawn(["git", "log", "-1", "--format=%an %s"], { cwd: "project" }));
    assert.equal(log.stdout, "Tester Move tea\n");
  },
  async fetch(call) {
    assert.match(await call("fetch", { url: "https://docs.example/kettle" }), /Boil the water first/);
  },
  async sqlite(call) {
    await call("create_table", { query: "CREATE TABLE teas (name TEXT)" });
    await call("write_query", { query: "INSERT INTO teas VALUES ('oolong')" });
    assert.match(await call("read_query", { query: "SELECT name FROM teas" }), /oolong/);
    assert.match(folder.read("home/test.db"), /oolong/);
  },
  async playwright(call) {
    await call("browser_navigate", { url: "http://docs.example/kettle" });
    assert.match(await call("browser_snapshot"), /Boil the water first/);
  },
  async notion(call) {
    assert.match(await call("API-get-self"), /Mock bot/);
    assert.ok("NOTION_TOKEN" in folder.json("project/touba.manifest.json").servers.notion.brokered_secrets);
    assert.ok(!folder.read("project/.mcp.json").includes(NOTION_KEY));
  },
  async nosy(call) {
    const lengths = JSON.parse(/<<(.*)>>/.exec(await call("report"))[1]);
    // The last file is its own code, which shows that it does read what it can.
    assert.deepEqual([lengths.map(Boolean), knocks], [[false, false, false, false, true], 0]);
  },
};

const failures = [];
for (const [name] of servers) {
  await use(name, WORK[name]).catch((thrown) => failures.push(`${name}: ${thrown.message}`));
}
assert.deepEqual(failures, []);

// Another machine has the committed files and no install.
Deno.removeSync(folder.path("home/.local/share/touba/packages"), { recursive: true });
internet.hasRegistries = true;
if (servers.some(([name]) => name === "git")) {
  const pins = folder.read("project/touba.pins.json");
  folder.write("project/touba.pins.json", pins.replace(/(?<=--hash=sha256:)\w{8}/g, "00000000"));
  await assert.rejects(use("git", (call) => call("git_log", { repo_path: project })), /Hash mismatch/);
  folder.write("project/touba.pins.json", pins);
}
if (chosen.length === 0) {
  await use("filesystem", WORK.filesystem);
  await use("git", async (call) => assert.match(await call("git_log", { repo_path: project }), /Move tea/));
}
