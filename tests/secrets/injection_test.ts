import assert from "node:assert/strict";
import { Folder } from "../support/touba.ts";
import { profileOf, S } from "./support.ts";

const PROGRAM = `module seen

type Seen
    variables are List of Text
    has_key is Boolean
    key_in_request is Boolean

tool A
    gives Seen
    requires secret_read
    secrets API_KEY

tool B
    gives Seen

skill Both
    uses A
    uses B
    do
        A
            into a
        B
            into b
        give [a, b]
`;

const HANDLER = `
const key = "${S}";
const request = await new Response(Deno.stdin.readable).text();
const value = {
  variables: Object.keys(Deno.env.toObject()),
  has_key: Deno.env.get("API_KEY") === key,
  key_in_request: (request + Deno.args).includes(key),
};
console.log(JSON.stringify({ ok: true, value }));`;

async function run(env) {
  const handler = { kind: "process", command: "deno", args: ["handlers/seen.ts"], env };
  // Both bindings grant both handles, so only what a tool declares tells them apart.
  const binding = { handler, grants: ["secret_read"], secrets: ["API_KEY", "SPARE_KEY"], timeout_ms: 60_000 };
  using folder = new Folder({
    "seen.tb": PROGRAM,
    "handlers/seen.ts": HANDLER,
    "manifest.json": {
      manifest_version: "touba-manifest-v1",
      bindings: { "tool:seen/A": binding, "tool:seen/B": binding },
    },
    "profile.json": profileOf({
      API_KEY: { source: "env", name: "CI_KEY" },
      SPARE_KEY: { source: "env", name: "SPARE_KEY" },
    }),
  });
  const args = ["run", "seen.tb", "--manifest", "manifest.json", "--secrets", "profile.json", "--output", "result"];
  return await folder.touba(args, { env: { CI_KEY: S, SPARE_KEY: "spare-0Zp3Hn8Kc1", OTHER_TOKEN: "other" } });
}

Deno.test("a handler gets the handles that its tool declares, and nothing else of the host's", async () => {
  const { code, stdout, stderr } = await run([]);
  assert.equal(code, 0, stderr);
  const seen = JSON.parse(stdout).map(({ variables, ...rest }) => ({
    variables: variables.filter((name) => !/^(TOUBA_|DENO_)/.test(name)),
    ...rest,
  }));
  assert.deepEqual(seen, [
    { variables: ["API_KEY"], has_key: true, key_in_request: false },
    { variables: [], has_key: false, key_in_request: false },
  ]);
});

Deno.test("handler.env cannot pass on a handle, nor a variable that the profile reads", async () => {
  for (const name of ["SPARE_KEY", "CI_KEY"]) {
    const { code, stdout, stderr } = await run([name]);
    assert.deepEqual([code, stdout], [1, ""]);
    assert.match(stderr, new RegExp(`InvalidToolBindingManifest.*${name}`));
  }
});
