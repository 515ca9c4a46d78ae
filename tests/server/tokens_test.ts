import assert from "node:assert/strict";
import { Tokens } from "../../src/frontends/server/credentials.ts";
import { readIdentities } from "../../src/host/identities.ts";
import { openSecrets } from "../../src/platform/secrets/open_secrets.ts";
import { profileOf } from "../secrets/support.ts";
import { Folder } from "../support/touba.ts";

const [FIRST, SECOND, BOS] = ["tb_first_token_8Kd2Lq", "tb_second_token_3Xv7Pm", "tb_bo_token_6Nw4Tz"];
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/** Gives a function that names the holder of a token, once the files have been left alone for long enough to be kept. */
function holders(folder, entry) {
  folder.write("bo.env", `BO=${BOS}\n`);
  folder.write("secrets.json", profileOf({ ANA: entry, BO: { source: "dotenv", path: "bo.env", name: "BO" } }));
  folder.write("identities.json", {
    identities_version: "touba-identities-v1",
    identities: { ANA: { name: "ana" }, BO: { name: "bo" } },
  });
  const own = { name: "OWN", value: "tb_server_token_5Hq8Zr" };
  const tokens = new Tokens(
    own,
    openSecrets(folder.path("secrets.json")),
    readIdentities(folder.path("identities.json")),
  );
  return async (
    ...offered
  ) => (await pause(40 + (entry.ttl_ms ?? 0)), offered.map((token) => tokens.holderOf(token)?.subject_ref));
}

const SOURCES = {
  "a file": [
    { source: "dotenv", path: "ana.env", name: "ANA" },
    (folder, token) => folder.write("ana.env", `ANA=${token}`),
  ],
  "a variable": [{ source: "env", name: "TOKENS_TEST_ANA" }, (_, token) => Deno.env.set("TOKENS_TEST_ANA", token)],
  "a command": [
    { source: "command", command: ["cat", "ana"], ttl_ms: 1000 },
    (folder, token) => folder.write("ana", token),
  ],
};

for (const [name, [entry, set]] of Object.entries(SOURCES)) {
  Deno.test(`a token from ${name} is rotated at once, and opens nothing while two identities share it`, async () => {
    using folder = new Folder();
    set(folder, FIRST);
    const holdersOf = holders(folder, entry);
    assert.deepEqual(await holdersOf(FIRST, SECOND, BOS), ["ana", undefined, "bo"]);
    set(folder, SECOND);
    assert.deepEqual(await holdersOf(FIRST, SECOND, BOS), [undefined, "ana", "bo"]);
    set(folder, BOS);
    assert.deepEqual(await holdersOf(SECOND, BOS), [undefined, undefined]);
  });
}

Deno.test("a token expires although no file changes", async () => {
  using folder = new Folder({ "ana.env": `ANA=${FIRST}` });
  const [now, expiry] = [Date.now, Date.now() + 3_600_000];
  const holdersOf = holders(folder, { ...SOURCES["a file"][0], expires_at: new Date(expiry).toISOString() });
  assert.deepEqual(await holdersOf(FIRST), ["ana"]);
  Date.now = () => expiry;
  assert.deepEqual(await holdersOf(FIRST).finally(() => Date.now = now), [undefined]);
});
