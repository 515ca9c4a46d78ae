import assert from "node:assert/strict";
import { openSecrets } from "../../src/platform/secrets/open_secrets.ts";
import { Folder } from "../support/touba.ts";
import { profileOf, refusal, S, storeOf } from "./support.ts";

const NAME = "TOUBA_SOURCES_TEST_KEY";
const ROTATED = "tb_test_0Zp3Hn8Kc1";

/** `put` makes the source hold a value under NAME, or nothing. */
const SOURCES = {
  touba_store: {
    entry: { path: "clés/store.json" },
    put: (folder, value) => folder.write("my config/clés/store.json", storeOf({ [NAME]: value, UNNAMED: ROTATED })),
  },
  dotenv: {
    entry: { path: "../.env" },
    put: (folder, value) =>
      folder.write(".env", `UNNAMED=${ROTATED}\n${value === undefined ? "" : `${NAME}='${value}'`}`),
  },
  env: {
    entry: {},
    put: (_, value) => value === undefined ? Deno.env.delete(NAME) : Deno.env.set(NAME, value),
  },
};

for (const [source, { entry, put }] of Object.entries(SOURCES)) {
  const test = (title, check) => {
    Deno.test(`${source}: ${title}`, async () => {
      using folder = new Folder();
      const describe = (more) =>
        folder.write("my config/profile.json", profileOf({ API_KEY: { source, name: NAME, ...entry, ...more } }));
      describe({});
      put(folder, S);
      const secrets = openSecrets(folder.path("my config/profile.json"));
      const resolve = (now = Date.now()) => secrets.current().resolve("API_KEY", now);
      await check({ folder, secrets, resolve, describe, put: (value) => put(folder, value) });
      Deno.env.delete(NAME);
    });
  };

  test("gives the value exactly", ({ resolve, put }) => {
    for (const value of [S, ' pa$word #1 "é" \\n ', "line one\nline two"]) {
      put(value);
      assert.equal(resolve(), value);
    }
  });

  test("a missing or empty value is unresolved", ({ resolve, put }) => {
    for (const [value, reason] of [[undefined, "not_set"], ["", "empty"]]) {
      put(value);
      const { facts, place } = refusal(resolve, "SecretNotResolved");
      assert.deepEqual(facts, { secret_handle: "API_KEY", reason, source });
      assert.equal(place.line, 4);
    }
  });

  test("only what the profile names is resolved or watched", ({ secrets }) => {
    const view = secrets.current();
    assert.equal(refusal(() => view.resolve("UNNAMED", 0), "SecretNotResolved").facts.reason, "not_in_profile");
    assert.equal(view.guard.find(ROTATED), undefined);
  });

  test("a revoked handle is refused and still watched", ({ secrets, resolve, describe }) => {
    describe({ status: "revoked" });
    assert.deepEqual(refusal(resolve, "SecretHandleRevoked").facts, { secret_handle: "API_KEY", reason: "revoked" });
    assert.equal(secrets.current().guard.find(S), "API_KEY");
  });

  test("a handle is expired from the instant expires_at, and still watched", ({ secrets, resolve, describe }) => {
    describe({ expires_at: "2020-06-30T23:59:59.000Z" });
    const instant = Date.parse("2020-06-30T23:59:59.000Z");
    const { facts } = refusal(() => resolve(instant), "SecretHandleExpired");
    assert.deepEqual(facts, { secret_handle: "API_KEY", reason: "expired" });
    assert.equal(secrets.current().guard.find(S), "API_KEY");
    assert.equal(resolve(instant - 1), S);
  });

  test("a rotation counts at once, and the old value stays watched", async ({ secrets, resolve, put }) => {
    assert.equal(resolve(), S);
    put(ROTATED);
    assert.equal(resolve(), ROTATED);
    // Once the files have settled, their contents are served from memory.
    await new Promise((wake) => setTimeout(wake, 50));
    const { guard } = secrets.current();
    assert.deepEqual([guard.find(S), guard.find(ROTATED)], ["API_KEY", "API_KEY"]);
    put(S);
    assert.equal(resolve(), S);
  });

  test("says which files and variables it reads", ({ folder, secrets }) => {
    assert.deepEqual(secrets.files, entry.path ? [folder.path(`my config/${entry.path}`)] : []);
    assert.deepEqual([...secrets.variables], ["TOUBA_STORE_KEY", "API_KEY", ...source === "touba_store" ? [] : [NAME]]);
  });

  if (source === "env") continue;

  test("a missing file leaves the handle unresolved", ({ folder, resolve }) => {
    assert.equal(resolve(), S);
    Deno.removeSync(folder.path(`my config/${entry.path}`));
    assert.equal(refusal(resolve, "SecretNotResolved").facts.reason, "file_missing");
  });

  test("a damaged file is refused by position, with none of its text", ({ folder, resolve }) => {
    const file = folder.path(`my config/${entry.path}`);
    folder.write(file, `\n${S}\n`);
    assert.deepEqual(refusal(resolve, "InvalidSecretsFile").place, { file, line: 2, column: 1 });
    folder.write(file, new Uint8Array([0xff, 0xfe, 0x41, 0x00]));
    assert.match(refusal(resolve, "InvalidSecretsFile").message, /not UTF-8/);
  });
}

Deno.test("with no profile nothing resolves, not even from the environment", () => {
  const { help, facts } = refusal(() => openSecrets(undefined).current().resolve("PATH", 0), "SecretNotResolved");
  assert.match(help, /--secrets/);
  assert.deepEqual(facts, { secret_handle: "PATH", reason: "no_profile" });
});
