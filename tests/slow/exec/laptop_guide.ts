import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Reader, stepsOf } from "../../support/guide.ts";
import { until } from "../../support/touba.ts";
import { setUp, shell } from "./agent.ts";

await using agent = await setUp([shell("npm test")]);
const { project, project: { folder, env } } = agent;
const script = `${Deno.args[3]}/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js`;
folder.write("project/.mcp.json", { mcpServers: { files: { command: "node", args: [script, "notes"] } } });
folder.write("project/notes/todo.txt", "");
const configurations = () => [folder.read("project/.mcp.json"), folder.read("home/.claude.json")];
const original = configurations();

const steps = stepsOf("docs/guides/laptop.md");
const stepsBefore = (command) => steps.splice(0, steps.findIndex(({ text }) => text.includes(command)));
const typed = (text) => ({ text, expected: [], status: 0 });
using reader = new Reader(folder.root, env);
await reader.follow([
  typed('cp "$(command -v touba)" . && sha256sum touba > touba.sha256'),
  ...stepsBefore("mcp adopt"),
  typed("cd project"),
  ...stepsBefore("runs list"),
]);
assert.notDeepEqual(configurations(), original);

const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "legacy" } });
const { command, args } = folder.json("project/.mcp.json").mcpServers.files;
await client.connect(new StdioClientTransport({ command, args, env, cwd: project.root, stderr: "ignore" }));
const write = (name) =>
  client.callTool({ name: "write_file", arguments: { path: folder.path(`project/notes/${name}`), content: "tea" } });
const first = write("todo.txt");
await until(async () => (await project.audit()).some(({ verdict }) => verdict === "waiting"), "a call waits");
await reader.follow(stepsBefore("touba exec"));
await first;
await write("unasked.txt");
assert.equal(folder.read("project/notes/todo.txt") + folder.read("project/notes/unasked.txt"), "teatea");
await client.close();

// With no terminal, the client takes what its user would type from its input.
const [interactive, ...rest] = steps;
await reader.follow([{ ...interactive, text: `exec <<< Hello.\n${interactive.text}` }, ...rest]);
assert.deepEqual(configurations(), original);
