import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { finish, Folder } from "../support/touba.ts";
import { releaseFolder, RELEASES } from "./release.ts";

/** Registers a test for each release, or for those from the commit `since` on. It is given the release's tree. */
export function testEachRelease(name, test, { since = RELEASES[0] } = {}) {
  for (const commit of RELEASES.slice(RELEASES.indexOf(since))) {
    Deno.test(`${commit}: ${name}`, () => {
      assert.ok(existsSync(releaseFolder(commit)), "build the releases first, with: deno task test:compat");
      return test(releaseFolder(commit));
    });
  }
}

const PROGRAM = `module shop

tool Pay
    takes item as Text
    gives Text
    requires filesystem_read, filesystem_write, secret_read
    secrets API_KEY

strategy Signed
    takes item as Text
    gives Text
    uses Pay
    do
        Pay
            with item as item ++ "-deposit"
            into deposit
        human.approve
            with context as item
            into verdict
        Pay
            with item as item
            into paid
        give paid

skill Greet
    gives Text
    do
        ask
            with prompt as "your name?"
            into name
        give "hello " ++ name
`;

/** It writes each call to a ledger, then waits for as long as `data/hold` exists. */
const HANDLER = `import { defineTool } from "@touba/sdk";

await defineTool({
  toolRef: "tool:shop/Pay",
  inputSignature: [{ name: "item", type_ref: "builtin:Text" }],
  outputType: "builtin:Text",
  run: async ({ request: item, context }) => {
    Deno.writeTextFileSync("data/ledger", item + "\\n", { append: true });
    while (await Deno.stat("data/hold").catch(() => false)) await new Promise((wake) => setTimeout(wake, 10));
    return "paid " + item + " with a key of " + context.env.API_KEY.length;
  },
});
`;

export const KEY = "tb_test_7Qx9Lm2Vw4";
export const paid = (item) => `paid ${item} with a key of ${KEY.length}`;

/** A folder that the released Touba fills, and today's then opens. */
export class Upgraded extends Folder {
  constructor(release, files = {}) {
    super(files);
    this.releasedTouba = [join(release, "dist/touba")];
  }

  /** Runs the released executable, and requires this exit status. */
  async released(args, { status = 0, ...options } = {}) {
    const finished = await finish(this.spawn([...this.releasedTouba, ...args], options));
    assert.equal(finished.code, status, finished.stderr);
    return finished.stdout;
  }

  async today(args, { status = 0, ...options } = {}) {
    const finished = await this.touba(args, options);
    assert.equal(finished.code, status, finished.stderr);
    return finished.stdout;
  }

  /** A client of `mcp serve`, as the command `touba` runs it. Declare it with `await using`. */
  async connect([command, ...before], args) {
    const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "legacy" } });
    const launch = { command, args: [...before, "mcp", "serve", ...args], env: Deno.env.toObject() };
    await client.connect(new StdioClientTransport({ ...launch, cwd: this.root, stderr: "ignore" }));
    return Object.assign(client, { [Symbol.asyncDispose]: () => client.close() });
  }

  /** Approves a client's call. The status is 3 if the call is made only when its client repeats it. */
  async approveCall(runId) {
    const { code, stderr } = await this.touba(["runs", "approve", runId]);
    assert.ok(code === 0 || code === 3, stderr);
  }

  ledger() {
    return this.read("data/ledger").split("\n").slice(0, -1);
  }
}

export const LOCKED = [
  ...["shop.air.json", "--manifest", "manifest.json", "--secrets", "secrets.json"],
  ...["--supply-chain-lock", "touba.lock.json", "--require-supply-chain-lock"],
];

/** An AIR, a manifest, a secret store and an approved lock, all as the release writes them. */
export async function lockedShop(release, retry_mode = "reconcile") {
  const folder = new Upgraded(release, {
    "shop.tb": PROGRAM,
    "handlers/pay.ts": HANDLER,
    "data/ledger": "",
    "secrets.json": {
      secrets_version: "touba-secrets-v1",
      secrets: { API_KEY: { source: "touba_store", path: ".touba/secrets.local.json", name: "API_KEY" } },
    },
  });
  await folder.released(["compile", "shop.tb", "--out", "shop.air.json"]);
  await folder.released(["manifest", "generate", "shop.air.json", "--out", "manifest.json"]);
  const manifest = folder.json("manifest.json");
  Object.assign(manifest.bindings["tool:shop/Pay"], {
    handler: { kind: "process", command: "deno", args: ["handlers/pay.ts"] },
    sandbox: { read_paths: ["data"], write_paths: ["data"] },
    timeout_ms: 120_000,
    effect_contract: { kind: "external_write", retry_mode },
  });
  folder.write("manifest.json", manifest);
  await folder.released(["secret", "set", "API_KEY", "--value-stdin"], { stdin: KEY });
  const files = ["--air", "shop.air.json", "--manifest", "manifest.json"];
  await folder.released(["supply-chain", "generate", ...files, "--out", "touba.lock.json"]);
  await folder.released(["supply-chain", "approve", "--lock", "touba.lock.json", "--by", "release-team"]);
  return folder;
}
