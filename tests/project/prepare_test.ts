import assert from "node:assert/strict";
import { loadManifest } from "../../src/platform/project/load_manifest.ts";
import { Folder, until } from "../support/touba.ts";
import { ok, PROJECT, refused, snapshot } from "./fixtures.ts";

const SOURCE = `module main

tool Fetch
    description "Fetches"
    gives Text
    requires network, secret_read
    secrets API_KEY

agent Researcher
    responsibility "Finds things"
    gives Text
    uses Fetch
    callable_by strategy Main

strategy Main
    gives Text
    uses Researcher
    do
        Researcher
            into found
        give found
`;

const MORE = `
memory Notes

tool Save
    requires memory_write, secret_read
    secrets OTHER_KEY
    uses memory Notes write

trigger Nightly
    on schedule "0 3 * * *"
    runs strategy Main
    limits
        max_runs_per_day as 1
        timeout_ms as 1000
`;

const MANIFEST = "touba.manifest.json";
const project = () => new Folder({ "touba.project.json": PROJECT, "src/main.tb": SOURCE });
const manifestOf = (folder: Folder) => loadManifest(folder.path(MANIFEST)).manifest.value;

Deno.test("plan and check write nothing, write makes what plan showed, and a second write changes nothing", async () => {
  using folder = project();
  const sources = folder.files();
  const { stdout } = await ok(folder, "prepare --mode plan");
  await refused(folder, "prepare --mode check", "ProjectOutOfDate");
  assert.deepEqual(folder.files(), sources);

  await ok(folder, "prepare --mode write");
  assert.deepEqual([...stdout.match(/(?<=^create +)\S+/gm)!, ".touba/.gitignore", ...sources].sort(), folder.files());
  assert.deepEqual(folder.json(MANIFEST).agent_secret_scopes, { "agent:main/Researcher": ["API_KEY"] });
  assert.deepEqual(folder.json("touba.secrets.dev.json").secrets, {
    API_KEY: { source: "touba_store", path: ".touba/secrets.local.json", name: "API_KEY" },
  });
  assert.deepEqual(folder.json("touba.secrets.prod.json").secrets, { API_KEY: { source: "env", name: "API_KEY" } });

  const written = snapshot(folder);
  assert.equal((await ok(folder, "prepare --mode write")).stdout, "The project is up to date.\n");
  assert.deepEqual(snapshot(folder), written);
  Deno.removeSync(folder.path(".touba"), { recursive: true });
  await ok(folder, "prepare --mode check");
});

Deno.test("a revoked grant, handle or scope is shown, and comes back only with --grant", async () => {
  using folder = project();
  await ok(folder, "prepare --mode write");
  const granted = manifestOf(folder);
  const edited = folder.json(MANIFEST);
  Object.assign(edited.bindings["tool:main/Fetch"], { grants: ["secret_read"], secrets: undefined });
  folder.write(MANIFEST, { ...edited, agent_secret_scopes: undefined });
  const revoked = snapshot(folder);

  assert.deepEqual((await ok(folder, "prepare --mode write")).stdout.match(/(?<=^withheld +)\S.*/gm), [
    "grant network for tool:main/Fetch",
    "secret API_KEY for tool:main/Fetch",
    "secret API_KEY for agent:main/Researcher",
  ]);
  await refused(folder, "prepare --mode check", "ProjectOutOfDate");
  await ok(folder, "prepare --mode plan --grant");
  assert.deepEqual(snapshot(folder), revoked);

  await ok(folder, "prepare --mode write --grant");
  granted.bindings.get("tool:main/Fetch")!.grants.reverse();
  assert.deepEqual(manifestOf(folder), granted);
});

Deno.test("a new tool starts with no authority, and every byte that people wrote stays", async () => {
  using folder = project();
  await ok(folder, "prepare --mode write");
  const byHand = (text: string) => `\ufeff// reviewed\r\n${text.replaceAll("  ", "\t").replaceAll("\n", " // é\r\n")}`;
  const edits = {
    [MANIFEST]: byHand(folder.read(MANIFEST).replace("5000", "9000")),
    "touba.secrets.dev.json": byHand(
      folder.read("touba.secrets.dev.json").replace('"name"', '"status": "revoked", $&'),
    ),
    "handlers/main/fetch.handler.ts": "// mine",
  };
  for (const [file, text] of Object.entries(edits)) folder.write(file, text);
  folder.write("src/main.tb", SOURCE + MORE);

  await ok(folder, "prepare --mode write");
  const save = () => {
    const { grants, secrets, memories } = manifestOf(folder).bindings.get("tool:main/Save")!;
    return [grants, secrets, memories];
  };
  assert.deepEqual(save(), [[], [], []]);
  assert.equal(manifestOf(folder).triggers.get("trigger:main/Nightly")!.enabled, false);
  await ok(folder, "prepare --mode write --grant");
  assert.deepEqual(save(), [["memory_write", "secret_read"], ["OTHER_KEY"], [{
    ref: "memory:main/Notes",
    access: "write",
  }]]);
  assert.match(folder.read("touba.secrets.dev.json"), /OTHER_KEY/);
  for (const [file, text] of Object.entries(edits)) {
    const after = new TextDecoder("utf-8", { ignoreBOM: true }).decode(Deno.readFileSync(folder.path(file)));
    let kept = 0;
    for (const character of after) if (character === text[kept]) kept++;
    assert.equal(kept, text.length, file);
    assert.doesNotMatch(after, /[^\r]\n/);
  }
  await ok(folder, "prepare --mode check");

  folder.write("src/main.tb", SOURCE);
  assert.match((await refused(folder, "prepare --mode check", "ProjectOutOfDate")).stdout, /unused +tool:main\/Save/);
});

Deno.test("a damaged file stops prepare before it writes anything", async () => {
  const cases = [
    [MANIFEST, "InvalidToolBindingManifest"],
    ["touba.secrets.prod.json", "InvalidSecretsFile"],
    ["touba.project.json", "InvalidProjectFile"],
  ];
  for (const [file, code] of cases) {
    using folder = project();
    folder.write(file!, '{ "cut": ');
    const before = snapshot(folder);
    await refused(folder, "prepare --mode write", code!);
    assert.deepEqual(snapshot(folder), before);
  }
});

for (const signal of ["SIGKILL", "SIGINT"] as const) {
  Deno.test(`a prepare that gets ${signal} leaves whole files, and the next one finishes`, async () => {
    const tools = Array.from({ length: 150 }, (_, index) => `\ntool Tool${index}\n    gives Text\n`).join("");
    const files = { "touba.project.json": PROJECT, "src/main.tb": SOURCE + tools };
    using whole = new Folder(files);
    using folder = new Folder(files);
    await ok(whole, "prepare --mode write");

    const child = folder.start(["prepare", "--mode", "write"]);
    await until(() => folder.exists("handlers/main/tool0.handler.ts"), "prepare is writing");
    try {
      child.kill(signal);
    } catch {
      // On a fast disk it has finished, and all that follows still holds.
    }
    await child.output();
    const isDraft = (file: string) => signal === "SIGKILL" && /(^|\/)\.[^/]*\.tmp$/.test(file);
    for (const file of folder.files().filter((each) => !isDraft(each))) {
      assert.equal(folder.read(file), whole.read(file));
    }

    await ok(folder, "prepare --mode write");
    assert.deepEqual(snapshot(folder), snapshot(whole));
  });
}

Deno.test("prepare clears the drafts of files that were already in place when it was killed", async () => {
  using folder = project();
  const before = folder.files();
  await ok(folder, "prepare --mode write");
  const written = folder.files().filter((file) => !before.includes(file) && file !== ".touba/.gitignore");
  assert.ok(written.includes("handlers/main/fetch.handler.test.ts"));
  folder.write("handlers/main/.notes.txt.0123abcd.tmp", "someone else's");
  const whole = snapshot(folder);
  for (const file of written) folder.write(file.replace(/[^/]+$/, ".$&.0123abcd.tmp"), folder.read(file));
  await ok(folder, "prepare --mode write");
  assert.deepEqual(snapshot(folder), whole);
});

Deno.test("a handler that is missing and a file grant with no paths are noted, and a new stub is not", async () => {
  const source = "module main\ntool Read\n    gives Text\n    requires filesystem_read\n";
  using folder = new Folder({ "touba.project.json": PROJECT, "src/main.tb": source });
  assert.doesNotMatch((await ok(folder, "prepare --mode write")).stdout, /note/);
  const manifest = folder.json("touba.manifest.json");
  manifest.bindings["tool:main/Read"].handler.args = ["handlers/raed.ts"];
  delete manifest.bindings["tool:main/Read"].sandbox;
  folder.write("touba.manifest.json", manifest);
  const { stdout } = await ok(folder, "prepare --mode check");
  assert.match(stdout, /note +Read is bound to handlers\/raed.ts, and there is no such file/);
  assert.match(stdout, /note +Read requires filesystem_read, which opens nothing .* sandbox.read_paths/);
});

Deno.test("a source that nothing imports is named", async () => {
  using folder = project();
  folder.write("src/billing/refunds.tb", "module billing.refunds\n");
  assert.deepEqual((await ok(folder, "prepare --mode write")).stdout.match(/^note .*/gm), [
    "note      src/billing/refunds.tb is not part of the program: nothing imports it",
  ]);
});

Deno.test("a program with an agent gets the rule on untrusted data, and a manifest that is whole stays as it is", async () => {
  using folder = new Folder({ "touba.project.json": PROJECT, "src/main.tb": SOURCE });
  const ruleAfterPrepare = async () => (await ok(folder, "prepare --mode write"), folder.json(MANIFEST).untrusted_data);
  assert.deepEqual(await ruleAfterPrepare(), { action: "ask" });
  folder.write(MANIFEST, { ...folder.json(MANIFEST), untrusted_data: undefined });
  assert.equal(await ruleAfterPrepare(), undefined);
  folder.write("src/main.tb", SOURCE + MORE);
  assert.deepEqual(await ruleAfterPrepare(), { action: "ask" });
});
