import assert from "node:assert/strict";
import { finish, Folder } from "../support/touba.ts";
import { assertNoPiece, profileOf, S, storeOf } from "./support.ts";

const STORE = ".touba/secrets.local.json";

const set = (folder, stdin, handle = "API_KEY", ...more) =>
  folder.touba(["secret", "set", handle, "--value-stdin", ...more], { stdin });

Deno.test("set, list, check and remove manage a private store and never show a value", async () => {
  using folder = new Folder();
  const steps = [
    [["list"], 0, "", /No secrets.*touba secret set HANDLE/],
    [["set", "API_KEY", "--value-stdin"], 0, `Stored API_KEY in ${STORE}\n`, /^$/],
    [["list"], 0, "API_KEY\n", /^$/],
    [["check", "API_KEY"], 0, `API_KEY is usable, from ${STORE}\n`, /^$/],
    [["remove", "API_KYE"], 1, "", /SecretNotResolved[^]*did you mean API_KEY/],
    [["remove", "API_KEY"], 0, `Removed API_KEY from ${STORE}\n`, /^$/],
    [["check", "API_KEY"], 1, "", /SecretNotResolved[^]*touba secret set API_KEY\n/],
  ];
  for (const [args, code, stdout, stderr] of steps) {
    const finished = await folder.touba(["secret", ...args], { stdin: S });
    assert.deepEqual([finished.code, finished.stdout], [code, stdout], finished.stderr);
    assert.match(finished.stderr, stderr);
    assertNoPiece(finished.stderr);
  }
  assert.deepEqual(folder.json(STORE), storeOf({}));
  assert.equal(Deno.statSync(folder.path(STORE)).mode & 0o777, 0o600);
});

Deno.test("a piped value loses its BOM and one final newline, and nothing else", async () => {
  using folder = new Folder();
  const piped = [[`${S}\n`, S], [`${S}\r\n`, S], ["a\nb\n", "a\nb"], [`\ufeff clé ${S} \n\n`, ` clé ${S} \n`]];
  await Promise.all(piped.map(([stdin], index) => set(folder, stdin, `KEY_${index}`)));
  assert.deepEqual(Object.values(folder.json(STORE).secrets), piped.map(([, value]) => value));
});

Deno.test("a value that cannot be a secret is refused, and the old one is kept", async () => {
  using folder = new Folder({ [STORE]: storeOf({ API_KEY: S }) });
  const refused = [
    ["\n", "InvalidSecretValue"],
    ["a\0b", "InvalidSecretValue"],
    [new Uint8Array([0xff, 0xfe, 0x41]), "InvalidTextEncoding"],
    ["x".repeat(70_000), "InputTooLarge"],
  ];
  for (const [stdin, code] of refused) {
    const finished = await set(folder, stdin);
    assert.equal(finished.code, 1);
    assert.ok(finished.stderr.startsWith(`error[${code}]`), finished.stderr);
  }
  assert.deepEqual(folder.json(STORE), storeOf({ API_KEY: S }));
});

Deno.test("a value is never taken from an argument, nor repeated", async () => {
  using folder = new Folder();
  for (const args of [["API_KEY", S], [`API_KEY=${S}`], ["API_KEY", `--value-stdin=${S}`], ["API_KEY"]]) {
    const { code, stdout, stderr } = await folder.touba(["secret", "set", ...args], { stdin: S });
    assert.equal(code, 2);
    assertNoPiece(stdout + stderr);
  }
  assert.deepEqual(folder.files(), []);
});

Deno.test("a damaged store is left as it is", async () => {
  const damaged = `{"store_version": "touba-secret-store-local-v1",\n"secrets": {"OLD": "${S}`;
  using folder = new Folder({ [STORE]: damaged });
  const { code, stderr } = await set(folder, "another-long-value");
  assert.equal(code, 1);
  assert.match(stderr, /InvalidSecretsFile[^]*secrets\.local\.json:2:/);
  assertNoPiece(stderr);
  assert.equal(folder.read(STORE), damaged);
});

Deno.test("--store names another store, and a readable one becomes private", async () => {
  using folder = new Folder({ "mes clés/store.json": storeOf({ API_KEY: "old", OTHER: "kept" }) });
  Deno.chmodSync(folder.path("mes clés/store.json"), 0o644);
  assert.match((await set(folder, S, "API_KEY", "--store", "mes clés/store.json")).stdout, /^Replaced API_KEY/);
  assert.deepEqual(folder.json("mes clés/store.json"), storeOf({ API_KEY: S, OTHER: "kept" }));
  assert.equal(Deno.statSync(folder.path("mes clés/store.json")).mode & 0o777, 0o600);
  const { stderr } = await folder.touba(["secret", "check", "ABSENT", "--store", "mes clés/store.json"]);
  assert.match(stderr, /touba secret set ABSENT --store 'mes clés\/store.json'/);
});

Deno.test("twenty sets at once lose none", async () => {
  using folder = new Folder();
  const wanted = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`KEY_${index}`, `${S}-${index}`]));
  const all = await Promise.all(Object.entries(wanted).map(([handle, value]) => set(folder, value, handle)));
  assert.deepEqual(all.map(({ code }) => code), Array(20).fill(0));
  assert.deepEqual(folder.json(STORE).secrets, wanted);
  assert.deepEqual(folder.files(), [".touba/.gitignore", STORE, `${STORE}.lock`]);
});

Deno.test("set waits for the lock, and a killed holder does not keep it", async () => {
  using folder = new Folder({ [STORE]: storeOf({}), [`${STORE}.lock`]: "" });
  const hold = `Deno.openSync("${STORE}.lock").lockSync(true); console.log("held"); setInterval(() => {}, 1000);`;
  const holder = folder.spawn([Deno.execPath(), "eval", hold]);
  await holder.stdout.values().next();
  const waiting = set(folder, S);
  await new Promise((wake) => setTimeout(wake, 1000));
  const whileHeld = folder.json(STORE).secrets;
  holder.kill("SIGKILL");
  await holder.status;
  assert.equal((await waiting).code, 0);
  assert.deepEqual([whileHeld, folder.json(STORE).secrets], [{}, { API_KEY: S }]);
});

Deno.test("a removed secret does not live on in the draft of a set that was killed", async () => {
  const draft = ".touba/.secrets.local.json.0123abcd.tmp";
  using folder = new Folder({ [STORE]: storeOf({ API_KEY: S }), [draft]: storeOf({ API_KEY: S, OTHER_KEY: "x" }) });
  assert.equal((await folder.touba(["secret", "remove", "API_KEY"])).code, 0);
  assert.deepEqual(folder.files().filter((file) => folder.read(file).includes(S)), []);
});

Deno.test("set warns of a short value, and of a store that git would commit", async () => {
  using folder = new Folder();
  const git = (...args) => finish(folder.spawn(["git", ...args]));
  assert.match((await set(folder, "1234567")).stderr, /^warning\[SecretValueTooShort\]/);
  await git("init");
  assert.equal((await set(folder, S)).stderr, "");
  folder.write(".touba/.gitignore", "");
  assert.match((await set(folder, S)).stderr, /^warning\[SecretStoreNotIgnored\]/);
  folder.write(".gitignore", ".touba/\n");
  assert.equal((await set(folder, S)).stderr, "");
  await git("add", "--force", STORE);
  assert.match((await set(folder, S)).stderr, /^warning\[SecretStoreNotIgnored\]/);
});

Deno.test("check --secrets judges the source, the status and the expiry", async () => {
  const entry = { source: "env", name: "TEST_KEY" };
  using folder = new Folder({
    "prod.json": profileOf({
      GOOD: { ...entry, status: "active", expires_at: "2999-01-01T00:00:00Z" },
      REVOKED: { ...entry, status: "revoked" },
      EXPIRED: { ...entry, expires_at: "2020-01-01T00:00:00Z" },
      PASTED: { source: "env", name: S },
    }),
  });
  const verdicts = [
    ["GOOD", 0, /^GOOD is usable/],
    ["REVOKED", 1, /SecretHandleRevoked[^]*prod\.json:13:/],
    ["EXPIRED", 1, /SecretHandleExpired.*2020-01-01/],
    ["PASTED", 1, /SecretNotResolved.*not set in the environment/],
  ];
  for (const [handle, status, verdict] of verdicts) {
    const args = ["secret", "check", handle, "--secrets", "prod.json"];
    const { code, stdout, stderr } = await folder.touba(args, { env: { TEST_KEY: S } });
    assert.equal(code, status);
    assert.match(stdout + stderr, verdict);
    assertNoPiece(stdout + stderr);
  }
});

Deno.test("set says so when it is run below a project, whose store it does not reach", async () => {
  using folder = new Folder({ "touba.project.json": {}, "src/main.tb": "" });
  const setIn = (cwd: string) => folder.touba(["secret", "set", "API_KEY", "--value-stdin"], { stdin: S, cwd });
  assert.match((await setIn("src")).stderr, /has a store of its own/);
  assert.equal((await setIn(".")).stderr, "");
});
