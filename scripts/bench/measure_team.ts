/** Measures a gateway that fifty people have used, and prints the line. */
import { setTimeout as sleep } from "node:timers/promises";
import { ownEntryName, seal } from "../../src/platform/secrets/own_keys.ts";
import { issuer, serveSignOn, STORE_KEY } from "../../tests/gateway/issuer.ts";
import { connect } from "../../tests/gateway/team.ts";
import { FILES, READ } from "../../tests/mcp/gateway.ts";
import { profileOf, storeOf } from "../../tests/secrets/support.ts";
import { Folder } from "../../tests/support/touba.ts";
import { BuildError } from "../build/tools.ts";
import { compare } from "./compare.ts";
import { descendantsOf, megabytesOf } from "./measure.ts";
import { madeUpSecrets } from "./workbench.ts";

const STORE = ".touba/secrets.local.json";
const IDLE_MS = 2000;
const PEOPLE = Array.from({ length: 50 }, (_, index) => `person${index}`);

const lines = await compare({
  work: "Touba's memory once 50 people, each with a key, are idle",
  unit: "MB",
  rounds: 1,
  touba: idleMemory,
  beside: [{ label: "The limit", atMost: 1, sample: () => 200 }],
});
console.log(JSON.stringify(lines));

/** Each person signs on and calls a local server, which starts a process for them. None of those may be left. */
async function idleMemory(): Promise<number> {
  await using provider = await issuer();
  const handler = { kind: "mcp", command: "node", args: ["server/main.mjs"] };
  const keyed = { handler, idle_ms: IDLE_MS, grants: ["secret_read"], secrets: ["API_KEY"], tools: { "*": READ } };
  using folder = new Folder({
    "server/main.mjs": Deno.readTextFileSync(new URL("project/plain_server.mjs", import.meta.url)),
    "touba.manifest.json": { manifest_version: "touba-manifest-v1", servers: { keyed } },
    "secrets.json": profileOf({ API_KEY: { source: "touba_store", path: STORE, name: "API_KEY", per_identity: true } }),
  });
  Deno.env.set("TOUBA_STORE_KEY", STORE_KEY.TOUBA_STORE_KEY);
  const sealed = madeUpSecrets(PEOPLE.length).map(([, key], index) => {
    const holder = { name: "API_KEY", identity: PEOPLE[index]! };
    return [ownEntryName(holder), seal(holder, key)];
  });
  folder.write(STORE, storeOf(Object.fromEntries(sealed)));
  const { code, stderr } = await folder.touba(["mcp", "pin", ...FILES, "--identity", PEOPLE[0]!]);
  if (code !== 0) throw new BuildError(stderr);

  await using server = await serveSignOn(folder, provider);
  await using sessions = new AsyncDisposableStack();
  await Promise.all(PEOPLE.map(async (name) => {
    const { text } = await sessions.use(await connect(server, await provider.tokenOf(name))).call("tool0", {}, {});
    if (text !== "done") throw new BuildError(text);
  }));
  await sleep(IDLE_MS + 3000);
  const left = descendantsOf(server.child.pid);
  const servers = left.filter((pid) => Deno.readTextFileSync(`/proc/${pid}/cmdline`).includes("main.mjs"));
  if (servers.length > 0) throw new BuildError(`${servers.length} processes of the server are left`);
  return megabytesOf([server.child.pid, ...left], "Rss");
}
