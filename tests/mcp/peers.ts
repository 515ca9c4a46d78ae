import assert from "node:assert/strict";
import { join } from "node:path";
import { finish } from "../support/touba.ts";

/** Other people's clients and servers. They are no dependency of Touba, so they stay out of deno.json. */
const PEERS = [
  "sdk@1.32.3",
  "inspector@2.12.0",
  "server-filesystem@2026.8.31",
  "server-everything@2026.8.31",
];

const CACHE = join(Deno.env.get("TMPDIR") ?? "/tmp", `touba-mcp-peers-${Deno.uid()}-${PEERS.join("+")}`);

/** Installs the peers once for all test runs, and gives the folder that holds their node_modules. */
export async function installPeers() {
  Deno.mkdirSync(CACHE, { recursive: true, mode: 0o700 });
  using mark = Deno.openSync(join(CACHE, "installed"), { create: true, write: true });
  await mark.lock(true);
  if (mark.statSync().size === 0) {
    const packages = PEERS.map((peer) => `@modelcontextprotocol/${peer}`);
    const args = ["install", "--prefix", CACHE, "--ignore-scripts", "--no-audit", "--no-fund", ...packages];
    const npm = new Deno.Command("npm", { args, stdin: "null", stdout: "piped", stderr: "piped" });
    const { code, stderr } = await finish(npm.spawn());
    assert.equal(code, 0, stderr);
    mark.writeSync(new TextEncoder().encode("yes"));
  }
  return CACHE;
}

export async function peerFile(path) {
  return join(await installPeers(), "node_modules/@modelcontextprotocol", path);
}
