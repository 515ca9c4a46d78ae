import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { canonicalDigest } from "../../src/core/json/canonical_digest.ts";
import { Folder, TOUBA } from "../support/touba.ts";

export const SECRET = "tb_test_7Qx9Lm2Vw4";

export const object = (properties = {}, required = []) => ({ type: "object", properties, required });
export const tool = (name, rest = {}) => ({ name, description: `Does ${name}`, inputSchema: object(), ...rest });

/** A folder with the unruly server in it. A tool given by its name takes nothing. */
export function serverFolder(tools, settings = {}) {
  return new Folder({
    "server.mjs": Deno.readTextFileSync(new URL("unruly_server.mjs", import.meta.url)),
    "server.json": { tools: tools.map((each) => typeof each === "string" ? tool(each) : each), ...settings },
    "secrets.json": {
      secrets_version: "touba-secrets-v1",
      secrets: { API_KEY: { source: "dotenv", path: "keys.env", name: "API_KEY" } },
    },
    "keys.env": `API_KEY=${SECRET}\n`,
  });
}

export const WITH_KEY = ["--handles", "API_KEY", "--secrets", "secrets.json"];
export const IMPORTED = ["s.tb", "--manifest", "s.manifest.json"];

export function tryImport(folder, flags = [], command = ["node", "server.mjs"]) {
  // The unruly server keeps its ledgers beside the manifest.
  const layer = flags.some((flag) => flag.endsWith("-paths")) ? [] : ["--unconfined"];
  return folder.touba(["mcp", "import", "--module", "s", ...layer, ...flags, "--", ...command]);
}

export async function mustImport(folder, flags, command) {
  const { code, stderr } = await tryImport(folder, flags, command);
  assert.equal(code, 0, stderr);
  return stderr;
}

export function edit(folder, file, change) {
  const value = folder.json(file);
  change(value);
  folder.write(file, value);
}

export function rebind(folder, name, fields) {
  edit(folder, "s.manifest.json", ({ bindings }) => Object.assign(bindings[`tool:s/${name}`], fields));
}

export async function run(folder, args, options) {
  const { stdout, stderr } = await folder.touba(["run", ...args, "--output", "json"], options);
  assert.notEqual(stdout, "", stderr);
  return { ...JSON.parse(stdout), printed: stdout + stderr };
}

/** `touba mcp serve` with a client on it. Declare it with `await using`. */
export async function serve(folder, args, { onForm, answers = {}, mode = "legacy", env, ...given } = {}) {
  const [command, ...before] = TOUBA;
  const transport = new StdioClientTransport({
    command,
    args: [...before, "mcp", "serve", ...args],
    cwd: folder.root,
    env: { ...Deno.env.toObject(), ...env },
    stderr: "pipe",
  });
  const features = [...onForm ? ["elicitation"] : [], ...Object.keys(answers).map((method) => method.split("/")[0])];
  const capabilities = { ...Object.fromEntries(features.map((feature) => [feature, {}])), ...given.capabilities };
  const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode } });
  if (onForm) client.setRequestHandler("elicitation/create", ({ params }) => onForm(params));
  for (const [method, answer] of Object.entries(answers)) client.setRequestHandler(method, () => answer);
  const served = {
    client,
    stderr: "",
    async call(name, args, options) {
      const result = await client.callTool({ name, arguments: args }, options);
      return { ...result, text: result.content[0].text, runId: result._meta?.["touba/run_id"] };
    },
    [Symbol.asyncDispose]: () => client.close(),
  };
  transport.stderr.on("data", (chunk) => served.stderr += chunk);
  await client.connect(transport).catch((thrown) => assert.fail(`${thrown}\n${served.stderr}`));
  return served;
}

export function isRunning(pid) {
  const { stdout } = new Deno.Command("ps", { args: ["-o", "stat=", "-p", pid] }).outputSync();
  return /^\s*[^Z\s]/.test(new TextDecoder().decode(stdout));
}

/** Where Deno keeps its packages, for a process that has another HOME. */
export function denoFolder() {
  const { stdout } = new Deno.Command(Deno.execPath(), { args: ["info", "--json"] }).outputSync();
  return JSON.parse(new TextDecoder().decode(stdout)).denoDir;
}

/** Rewrites an import as releases wrote it, with the server inside each binding. The tools' sets must be sorted. */
export async function inline(folder) {
  const { servers: { s: { handler, grants, secrets, sandbox } }, bindings, ...rest } = folder.json("s.manifest.json");
  for (const binding of Object.values(bindings)) {
    const { tool } = binding.handler;
    const { description, inputSchema } = folder.json("server.json").tools.find(({ name }) => name === tool);
    const tool_digest = { kind: "sha256", value: await canonicalDigest([description, inputSchema, null]) };
    Object.assign(binding, { handler: { ...handler, tool, tool_digest }, grants, secrets, sandbox });
  }
  folder.write("s.manifest.json", { ...rest, bindings });
}
