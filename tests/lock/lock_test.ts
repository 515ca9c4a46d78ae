import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import type { ToubaError } from "../../src/core/errors/touba_error.ts";
import { generateLock } from "../../src/platform/lock/generate_lock.ts";
import { openLock } from "../../src/platform/lock/open_lock.ts";
import { lockSubject } from "../../src/platform/project/lock_subject.ts";
import { handler, ok, PROJECT, refused, TWICE } from "../project/fixtures.ts";
import { Folder, until } from "../support/touba.ts";

const ENTRY = "handlers/work.handler.mjs";
const LOCK = "touba.lock.json";

function manifest(launch: object, rest: object = {}) {
  const binding = {
    handler: { kind: "process", ...launch },
    sandbox: { required: false },
    timeout_ms: 60_000,
    ...rest,
  };
  return { manifest_version: "touba-manifest-v1", bindings: { "tool:main/Work": binding } };
}

function project(files: Record<string, unknown> = {}) {
  return new Folder({
    "touba.project.json": PROJECT,
    "src/main.tb": TWICE,
    "touba.manifest.json": `\ufeff${JSON.stringify(manifest({ command: "node", args: [ENTRY], keep_alive: true }))}`,
    [ENTRY]: handler("return work();", 'import { work } from "./lib/near.mjs";'),
    "handlers/lib/near.mjs": 'export * from "./far.mjs";\n',
    "handlers/lib/far.mjs":
      `import fs from "node:fs"; fs.writeFileSync("started", ""); export const work = () => "ok";\n`,
    "package.json": { name: "work", version: "1.0.0" },
    "package-lock.json": "{}\n",
    ...files,
  });
}

async function approve(folder: Folder) {
  await ok(folder, "supply-chain generate --project .");
  await ok(folder, "supply-chain approve --project . --by release-team");
}

async function generate(folder: Folder, provider?: string) {
  const { lock, warnings } = await generateLock(await lockSubject({ project: folder.root, provider }));
  folder.write(LOCK, lock);
  return { lock, warnings };
}

async function driftOf(folder: Folder, provider?: string) {
  const subject = await lockSubject({ project: folder.root, provider });
  const diagnostics = await openLock({ ...subject, strict: false }).then(() => [], (e: ToubaError) => e.diagnostics);
  return diagnostics.map(({ code, place }) => `${code} ${place!.file.replace(`${folder.root}/`, "")}`);
}

Deno.test("one more byte in any locked file refuses the run before a handler starts, and names the file", async () => {
  using folder = project();
  await ok(folder, "sdk install");
  await approve(folder);
  const [locked] = folder.json(LOCK).handlers;
  assert.deepEqual([locked.handler_package.name, locked.handler_package.version], ["work", "1.0.0"]);
  const air = ".touba/build/prod/program.air.json";
  const cases = {
    [air]: "AirChanged",
    "touba.manifest.json": "ManifestChanged",
    [ENTRY]: "HandlerChanged",
    "handlers/lib/far.mjs": "HandlerPackageChanged",
    "package.json": "DependencyArtifactChanged",
    "package-lock.json": "DependencyArtifactChanged",
    [locked.sdk.files[0].path]: "SdkChanged",
  };
  const run = "run --run-plan .touba/build/prod/touba.run-plan.json";
  for (const [file, code] of Object.entries(cases)) {
    const bytes = Deno.readFileSync(folder.path(file));
    assert.ok(folder.read(LOCK).includes(createHash("sha256").update(bytes).digest("hex")), file);
    folder.write(file, new Uint8Array([...bytes, 32]));
    assert.ok((await refused(folder, run, code)).stderr.includes(file), file);
    folder.write(file, bytes);
  }
  assert.ok(!folder.exists("started"));
  await ok(folder, run);
  assert.ok(folder.exists("started"));

  Deno.removeSync(folder.path("node_modules"), { recursive: true });
  assert.match((await refused(folder, run, "SdkChanged")).stderr, /touba sdk install\n$/);
});

Deno.test("a helper edited in the middle of a run refuses the next call, even with its size and time kept", async () => {
  const waiting = `import fs from "node:fs";
    export async function work() {
      fs.appendFileSync("calls", "x");
      while (!fs.existsSync("go")) await new Promise((wake) => setTimeout(wake, 10));
      return "ok";
    }`;
  const file = "handlers/lib/far.mjs";
  using folder = project({ [file]: waiting });
  await ok(folder, "sdk install");
  await approve(folder);
  Deno.utimeSync(folder.path(file), 1000, 1000);
  const running = refused(folder, "run --project . --profile prod", "HandlerPackageChanged");
  await until(() => folder.exists("calls"), "the first call has started");
  folder.write(file, waiting.replace('"ok"', '"no"'));
  Deno.utimeSync(folder.path(file), 1000, 1000);
  folder.write("go", "");
  assert.ok((await running).stderr.includes(file));
  assert.equal(folder.read("calls"), "x");
});

Deno.test("a project still validates and runs when moved, or reached through a link or odd names", async () => {
  for (const command of ["deno", "node"]) {
    using folder = new Folder();
    await ok(folder, `init first --handler-command ${command}`);
    for (const line of ["prepare --mode write", "supply-chain generate", "supply-chain approve --by release-team"]) {
      await ok(folder, line, { cwd: "first" });
    }
    const moved = "deeper/mon café #1 100%";
    Deno.mkdirSync(folder.path("deeper"));
    Deno.renameSync(folder.path("first"), folder.path(moved));
    Deno.symlinkSync(moved, folder.path("link"));
    await ok(folder, "supply-chain validate", { cwd: moved });
    await ok(folder, "run --run-plan link/.touba/build/prod/touba.run-plan.json");
    await ok(folder, "run --project link --profile prod");
  }
});

Deno.test("a strict run needs a lock, approved as it stands", async () => {
  using folder = project({
    "touba.manifest.json": manifest({ command: "deno", args: [ENTRY] }),
    [ENTRY]: handler('return "ok";'),
  });
  const run = "run --project . --profile prod";
  await refused(folder, run, "SupplyChainLockRequired");
  await ok(folder, "supply-chain generate");
  await refused(folder, run, "SupplyChainReviewMissing");
  await ok(folder, `run --project . --supply-chain-lock ${LOCK}`);
  await ok(folder, "supply-chain approve --by release-team");
  const { review } = folder.json(LOCK);
  assert.deepEqual([review.status, review.approved_by], ["approved", "release-team"]);
  await ok(folder, run);

  folder.write(ENTRY, handler('return "other";'));
  const { lock } = await generate(folder);
  folder.write(LOCK, { ...lock, review });
  assert.match((await refused(folder, run, "SupplyChainReviewMissing")).stderr, /edited after its approval/);
  // Earlier releases recorded the SDK inside the executable, as a digest with no files.
  assert.equal(lock.handlers[0]!.sdk, null);
  lock.handlers[0]!.sdk = { digest: { ...lock.air.digest, value: "0".repeat(64) }, files: [] };
  folder.write(LOCK, lock);
  await ok(folder, "supply-chain validate");
  folder.write(LOCK, { ...lock, lock_schema_version: "touba-lock-v2" });
  await refused(folder, run, "InvalidSupplyChainLock");
  await refused(folder, "supply-chain generate --out package.json", "FileAlreadyExists");
});

Deno.test("every drift is listed at once: changed, missing, and newly in use", async () => {
  using folder = project({ [ENTRY]: 'import "./lib/near.mjs"; import "./later.mjs";' });
  const { lock } = await generate(folder);
  assert.deepEqual(await driftOf(folder), []);
  folder.write(LOCK, { ...lock, handlers: [{ ...lock.handlers[0], command: "deno" }] });
  assert.deepEqual(await driftOf(folder), [`HandlerChanged ${LOCK}`]);
  folder.write(LOCK, lock);
  folder.write("src/main.tb", TWICE.replace("give second", "give first"));
  folder.write("handlers/later.mjs", "");
  Deno.removeSync(folder.path("handlers/lib/far.mjs"));
  assert.deepEqual(await driftOf(folder), [
    "AirChanged .touba/build/prod/program.air.json",
    "HandlerPackageChanged handlers/lib/far.mjs",
    "HandlerPackageChanged handlers/later.mjs",
  ]);
  folder.write("src/main.tb", TWICE);
  Deno.removeSync(folder.path(ENTRY));
  assert.deepEqual(await driftOf(folder), [`HandlerMissing ${ENTRY}`]);
  folder.write(LOCK, { ...lock, handlers: [] });
  assert.deepEqual(await driftOf(folder), [`HandlerLockEntryMissing ${LOCK}`]);
});

Deno.test("a provider's imports are locked, and a provider that is not locked is refused", async () => {
  using folder = project({ [ENTRY]: "", "decide.ts": 'import "./rules.ts";', "rules.ts": "", "other.ts": "" });
  await generate(folder);
  assert.deepEqual(await driftOf(folder, folder.path("decide.ts")), [`HandlerLockEntryMissing ${LOCK}`]);
  await generate(folder, folder.path("decide.ts"));
  assert.deepEqual(await driftOf(folder, folder.path("other.ts")), [`HandlerChanged ${LOCK}`]);
  folder.write("rules.ts", " ");
  assert.deepEqual(await driftOf(folder), ["HandlerPackageChanged rules.ts"]);
});

Deno.test("each way to start a handler locks its code and not its data", async () => {
  const files = {
    "bin/run": "#!/bin/sh",
    "pre.mjs": "",
    "a.mjs": "",
    "data.db": "",
    "py/pack/__main__.py": "import b",
    "py/b.py": "",
  };
  const cases: [object, object, string[]][] = [
    [{ command: "bin/run" }, {}, ["bin/run"]],
    [{ command: "node", args: ["--import=./pre.mjs", "a.mjs", "data.db"] }, {}, ["a.mjs", "pre.mjs"]],
    [{ command: "python3", args: ["-m", "pack"], cwd: "py" }, {}, ["py/b.py", "py/pack/__main__.py"]],
    [{ command: "tool" }, { handler_package: { files: ["bin", "data.db"] } }, ["bin/run", "data.db"]],
  ];
  for (const [launch, rest, expected] of cases) {
    using folder = project({ ...files, "touba.manifest.json": manifest(launch, rest) });
    const { lock } = await generate(folder);
    assert.deepEqual(lock.handlers[0]!.handler_package!.files.map(({ path }) => path), expected);
  }
});

Deno.test("generate refuses a handler that it cannot pin, and warns of what it pins in part", async () => {
  const refusals: [object, object, string][] = [
    [{ command: "node", args: ["-e", "1"] }, {}, "HandlerMissing"],
    [{ command: "deno", args: ["gone.ts"] }, {}, "HandlerMissing"],
    [
      { command: "deno", args: [ENTRY] },
      { handler_package: { dependency_artifacts: ["gone.lock"] } },
      "HandlerMissing",
    ],
    [{ command: "deno", args: [ENTRY] }, { handler_package: { package_root: "gone" } }, "HandlerMissing"],
    [{ command: "node", args: [ENTRY] }, {}, "ToolHandlerSdkMissing"],
  ];
  for (const [launch, rest, code] of refusals) {
    using folder = project({ "touba.manifest.json": manifest(launch, rest) });
    await assert.rejects(generate(folder), { code });
  }
  const tool_digest = { kind: "sha256", value: "0".repeat(64) };
  const mcp = manifest({ kind: "mcp", command: "npx", args: ["some-server"], tool: "work", tool_digest });
  for (const files of [{ "touba.manifest.json": mcp }, { [ENTRY]: "await import(name);" }]) {
    using folder = project(files);
    assert.deepEqual((await generate(folder)).warnings.map(({ code }) => code), ["CodeNotLocked"]);
    assert.deepEqual(await driftOf(folder), []);
  }
});

Deno.test("a package may hold the lock, and naming its root does not unlock the dependencies above it", async () => {
  const handler_package = { package_root: "handlers", files: ["."] };
  using folder = project({ "touba.manifest.json": manifest({ command: "deno", args: [ENTRY] }, { handler_package }) });
  await generate(folder);
  assert.deepEqual(await driftOf(folder), []);
  folder.write("package-lock.json", "{ }");
  assert.deepEqual(await driftOf(folder), ["DependencyArtifactChanged package-lock.json"]);
});

Deno.test("outside a project, a lock named alone is told what goes with it", async () => {
  using folder = new Folder();
  const { code, stderr } = await folder.touba(["supply-chain", "validate", "--lock", LOCK]);
  assert.equal(code, 2);
  assert.match(stderr, /--air, --manifest and --lock go together/);
});

Deno.test("an approval with no digest is refused, and a drift of line ends alone says so", async () => {
  using folder = project({ "handlers/lib/near.mjs": 'export * from "./far.mjs";\n\n' });
  await ok(folder, "sdk install");
  await approve(folder);
  const open = async () => await openLock({ ...await lockSubject({ project: folder.root }), strict: true });
  const lock = folder.json(LOCK);
  await open();
  folder.write(LOCK, { ...lock, review: { ...lock.review, contents_digest: undefined } });
  await assert.rejects(open, { code: "SupplyChainReviewMissing" });

  folder.write(LOCK, lock);
  folder.write("handlers/lib/near.mjs", 'export * from "./far.mjs";\r\n\r\n');
  await assert.rejects(open, { code: "HandlerPackageChanged", message: /near.mjs .* only in its line ends/ });
  folder.write("handlers/lib/near.mjs", 'export * from "./far.mjs";\r\n');
  await assert.rejects(open, { message: /near.mjs has changed/ });
});
