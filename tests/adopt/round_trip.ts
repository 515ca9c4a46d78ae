/** Adopts and undoes generated configurations, with edits between the two. It changes the current folder as it goes. */
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parse as parseToml, stringify as stringifyToml } from "smol-toml";
import { adopt } from "../../src/tooling/mcp/adopt/adopt.ts";
import { readClientConfig } from "../../src/tooling/mcp/adopt/client_config.ts";
import { GatewayFolder } from "../../src/tooling/mcp/adopt/gateway_folder.ts";
import { planAdoption } from "../../src/tooling/mcp/adopt/plan_adoption.ts";
import { undo } from "../../src/tooling/mcp/adopt/undo.ts";
import { Folder } from "../support/touba.ts";

/** It answers in a few milliseconds, where Node would take fifty. */
const SERVER = `read line
echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-06-18","capabilities":{}}}'
cat >/dev/null`;

/** Each client's file and section, its key for variables, and two keys that stay its own. */
const CLIENTS = [
  [".mcp.json", "mcpServers", "env", "description", "timeout"],
  [".cursor/mcp.json", "mcpServers", "env", "description", "autoApprove"],
  [".vscode/mcp.json", "servers", "env", "version", "gallery"],
  [".gemini/settings.json", "mcpServers", "env", "description", "timeout"],
  [".codex/config.toml", "mcp_servers", "env", "name", "tool_timeout_sec"],
  ["opencode.json", "mcp", "environment", "enabled", "timeout"],
];

const text = fc.oneof(
  fc.string({ unit: fc.constantFrom(..."ab \"'#=é.,[]"), maxLength: 8 }),
  fc.constantFrom("q7Xm2Vw4Lp9Rt5Yk3Hn8", "postgres://app:postgres@db.example/shop"),
);
const variable = fc.constantFrom("API_KEY", "REGION", "DB_PASSWORD");
const number = fc.integer({ min: 1000, max: 900000 });
const entry = fc.record({
  args: fc.array(text, { maxLength: 3 }),
  env: fc.dictionary(variable, text, { noNullPrototype: true }),
  own: fc.tuple(fc.option(text), fc.option(number)),
});
const edit = fc.record({
  kind: fc.constantFrom("switch off", "rename", "set", "unset", "variable", "new entry", "other setting", "delete"),
  at: fc.nat(),
  variable,
  text,
  number,
});

/** The same edit is made to the adopted file and to a copy of the original, and undoing must make the two equal. */
function apply(root, [, section, env, , ownNumber], { kind, at, variable, text, number }) {
  const servers = root[section];
  const name = Object.keys(servers).sort()[at % Object.keys(servers).length];
  if (kind === "other setting") root.theme = text;
  else if (kind === "new entry" || name === undefined) servers[`new ${at}`] = { command: "later" };
  else if (kind === "switch off") servers[name].disabled = true;
  else if (kind === "set") servers[name][ownNumber] = number;
  else if (kind === "unset") delete servers[name][ownNumber];
  else if (kind === "variable") servers[name][env] = { ...servers[name][env], [variable]: text };
  else {
    if (kind === "rename") servers[`${name} renamed`] = servers[name];
    delete servers[name];
  }
}

const entries = fc.dictionary(fc.constantFrom("db", "my mail", "my-mail", "wiki.v2"), entry, { minKeys: 1 });
await fc.assert(
  fc.asyncProperty(
    fc.constantFrom(...CLIENTS),
    entries,
    fc.array(edit, { maxLength: 5 }),
    async (client, made, edits) => {
      const [file, section, env, ...ownKeys] = client;
      const [parse, stringify] = file.endsWith(".toml") ? [parseToml, stringifyToml] : [JSON.parse, JSON.stringify];
      const servers = Object.entries(made).map(([name, { args, env: variables, own }]) => [name, {
        ...section === "mcp"
          ? { type: "local", command: ["sh", "server.sh", ...args] }
          : { command: "sh", args: ["server.sh", ...args] },
        [env]: variables,
        ...Object.fromEntries(ownKeys.map((key, index) => [key, own[index]]).filter(([, value]) => value !== null)),
      }]);
      const original = stringify({ [section]: Object.fromEntries(servers) });
      using folder = new Folder({ [file]: original, "server.sh": SERVER });
      Deno.chdir(folder.root);
      try {
        const gateway = new GatewayFolder();
        const plan = planAdoption([readClientConfig(file)], gateway, true);
        await adopt(plan, gateway, AbortSignal.timeout(30_000));
        assert.deepEqual([...plan.skipped, ...plan.moves].flatMap(({ error }) => error ?? []), []);
        assert.ok(!folder.read(file).includes("server.sh"));

        const [edited, expected] = [parse(folder.read(file)), parse(original)];
        for (const each of edits) [edited, expected].forEach((root) => apply(root, client, each));
        if (edits.length > 0) folder.write(file, stringify(edited));
        const { missing } = await undo(file);
        if (edits.length === 0) assert.equal(folder.read(file), original);
        assert.deepEqual(parse(folder.read(file)), parse(stringify(expected)));
        assert.equal(folder.exists(".touba/adopted.json"), missing.length > 0);
      } finally {
        Deno.chdir("/");
      }
    },
  ),
  { seed: 29, numRuns: 60 },
);
