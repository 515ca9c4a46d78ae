import assert from "node:assert/strict";
import { Folder } from "../support/touba.ts";
import { SECRET, serve } from "./support.ts";

export const READ = { effect_contract: { kind: "none" } };
export const FILES = ["--manifest", "touba.manifest.json", "--secrets", "secrets.json"];

export const openTool = (name, rest = {}) => ({ name, inputSchema: { type: "object" }, ...rest });

/** A manifest's entry for the scripted server that reads `NAME.json`. */
export function scripted(name, keys = {}) {
  const handler = { kind: "mcp", command: "node", args: ["scripted.mjs", name], ...keys.handler };
  // It keeps its ledgers beside the manifest, and tests signal it by its process id.
  const sandbox = { required: false };
  return { grants: ["secret_read"], secrets: ["API_KEY"], tools: { "*": READ }, sandbox, ...keys, handler };
}

/** `lists` gives each scripted server's settings. A tool given by its name takes any object. */
export function gatewayFolder(servers, lists, rest = {}) {
  const folder = new Folder({
    "scripted.mjs": Deno.readTextFileSync(new URL("scripted_server.mjs", import.meta.url)),
    "touba.manifest.json": { manifest_version: "touba-manifest-v1", servers, ...rest },
    "secrets.json": {
      secrets_version: "touba-secrets-v1",
      secrets: { API_KEY: { source: "dotenv", path: "keys.env", name: "API_KEY" } },
    },
    "keys.env": `API_KEY=${SECRET}\n`,
  });
  for (const [name, { tools, ...settings }] of Object.entries(lists)) {
    folder.write(`${name}.json`, {
      tools: tools.map((each) => typeof each === "string" ? openTool(each) : each),
      ...settings,
    });
  }
  return Object.assign(folder, {
    lines: (file) => folder.exists(file) ? folder.read(file).trim().split("\n") : [],
    pin: (...flags) => folder.touba(["mcp", "pin", ...flags, ...FILES]),
    async mustPin() {
      const { code, stderr } = await folder.touba(["mcp", "pin", ...FILES]);
      assert.equal(code, 0, stderr);
      if (folder.exists("starts")) Deno.removeSync(folder.path("starts"));
    },
    serve: (options, flags = []) => serve(folder, [...FILES, ...flags], options),
    audit: async (...flags) =>
      (await folder.touba(["audit", "--output", "jsonl", ...flags])).stdout.split("\n").filter(Boolean).map((line) =>
        JSON.parse(line)
      ),
    runs: async () => JSON.parse((await folder.touba(["runs", "list", "--limit", "100", "--output", "json"])).stdout),
  });
}

export const codeOf = ({ text }) => text.split(":")[0];

/** What the scripted server says of itself when its script asks for nothing else. */
export const dataOf = ({ text }) => JSON.parse(text);

/** Sends these messages, closes the input, and gives every line that comes back. */
export async function converse(folder, messages, flags = []) {
  const hello = { id: 0, method: "initialize", params: { protocolVersion: "2025-11-25", capabilities: {} } };
  const stdin = [hello, { method: "notifications/initialized" }, ...messages]
    .map((each) => typeof each === "string" ? each : JSON.stringify({ jsonrpc: "2.0", ...each })).join("\n");
  const { code, stdout, stderr } = await folder.touba(["mcp", "serve", ...FILES, ...flags], { stdin });
  assert.equal(code, 0, stderr);
  const received = stdout.trim().split("\n").map((line) => JSON.parse(line));
  return { stdout, stderr, received, answerTo: (id) => received.find((each) => each.id === id) };
}

export const callOf = (id, name, args, _meta) => ({
  id,
  method: "tools/call",
  params: { name, arguments: args, _meta },
});
