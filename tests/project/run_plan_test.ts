import assert from "node:assert/strict";
import { buildPaths, builtFiles } from "../../src/platform/project/build.ts";
import { compileProject } from "../../src/platform/project/compile_project.ts";
import { readProject } from "../../src/platform/project/project_file.ts";
import { resolveRunPlan } from "../../src/platform/project/run_plan.ts";
import { Folder } from "../support/touba.ts";
import { ok, PROJECT } from "./fixtures.ts";

const SOURCES = {
  "touba.project.json": PROJECT,
  "src/main.tb":
    "module main\n\nimport define Word from words\n\nstrategy Main\n    gives Text\n    do\n        give Word\n",
  "src/words.tb": 'module words\n\ndefine Word as Text = "one"\n',
};
const AIR = ".touba/build/dev/program.air.json";
const PLAN = ".touba/build/dev/touba.run-plan.json";
const result = async (folder: Folder, how: string) =>
  JSON.parse((await ok(folder, `run ${how} --output result`)).stdout);

Deno.test("--project follows an imported source, and --run-plan runs what was built", async () => {
  using folder = new Folder(SOURCES);
  assert.equal(await result(folder, "--project ."), "one");
  folder.write("src/words.tb", SOURCES["src/words.tb"].replace("one", "two"));
  assert.equal(await result(folder, `--run-plan ${PLAN}`), "one");
  assert.equal(await result(folder, "--project ."), "two");
  assert.deepEqual(folder.files().filter((file) => !file.startsWith(".touba")), Object.keys(SOURCES).sort());
});

Deno.test("a fresh build is left alone, and an edited or damaged one is made again", async () => {
  using folder = new Folder(SOURCES);
  const plan = await resolveRunPlan({ project: folder.root });
  assert.deepEqual([plan.entry, plan.program, plan.root], ["strategy:main/Main", folder.path(AIR), folder.root]);
  for (const file of Object.keys(SOURCES)) assert.ok(plan.protectedFiles.includes(folder.path(file)), file);
  const { ino } = Deno.statSync(plan.program);
  await resolveRunPlan({ project: folder.root });
  assert.equal(Deno.statSync(plan.program).ino, ino);

  for (const file of folder.files(".touba/build")) {
    const built = folder.read(file);
    folder.write(file, "{");
    assert.deepEqual(await resolveRunPlan({ project: folder.root }), plan);
    assert.equal(folder.read(file), built);
  }
  assert.deepEqual(await resolveRunPlan({ runPlan: folder.path(PLAN) }), plan);
});

Deno.test("a source that was saved during the compilation is compiled again", async () => {
  using folder = new Folder(SOURCES);
  const project = readProject(folder.root);
  const paths = buildPaths(project, project.profiles[0]!);
  const compiled = compileProject(project);
  folder.write("src/words.tb", SOURCES["src/words.tb"].replace("one", "two"));
  Deno.utimeSync(folder.path("src/words.tb"), new Date(), new Date(compiled.startedAt.getTime() + 5));
  for (const [path, text] of await builtFiles(paths, compiled)) folder.write(path, text);
  assert.equal(await result(folder, "--project ."), "two");
});

Deno.test("where nothing can be built, the source is run", async () => {
  // A file in the folder's place stops every user, root included.
  using folder = new Folder({ ...SOURCES, ".touba": "" });
  assert.equal(await result(folder, "--project . --state none"), "one");
});

Deno.test("a plan that names a lock requires it", async () => {
  const plan = { run_plan_schema_version: "touba-run-plan-v1", profile: "prod", entry_ref: "Main", air: "a.json" };
  using folder = new Folder({ "plan.json": { ...plan, supply_chain_lock: "lock.json" } });
  assert.equal((await resolveRunPlan({ runPlan: folder.path("plan.json") })).requireLock, true);
  await assert.rejects(resolveRunPlan({ runPlan: folder.path("plan.json"), profile: "dev" }), {
    code: "RunProfileNotFound",
  });
});

Deno.test("a wrong project or profile is refused with a next step", async () => {
  const cases: [object | undefined, string | undefined, string, RegExp][] = [
    [undefined, undefined, "ProjectNotFound", /touba init/],
    [{}, "prd", "RunProfileNotFound", /did you mean prod/],
    [{ default_profile: undefined }, undefined, "RunProfileNotFound", /one of dev, prod/],
    [{ default_profile: "test" }, undefined, "InvalidProjectFile", /name one of them/],
    [{ run_profiles: { "../up": {} } }, undefined, "InvalidProjectFile", /rename/],
    [{ run_profiles: { dev: { hardend: true } } }, undefined, "InvalidProjectFile", /"hardened"/],
    [{ project_version: "touba-project-v2" }, undefined, "InvalidProjectFile", /correct it/],
  ];
  for (const [fields, profile, code, help] of cases) {
    using folder = new Folder(fields && { ...SOURCES, "touba.project.json": { ...PROJECT, ...fields } });
    await assert.rejects(resolveRunPlan({ project: folder.root, profile }), { code, help });
  }
});

Deno.test("a backslash in any path of a project file or a plan is refused with the cause", async () => {
  const path = "config\\dev.tb";
  const profiles = ["secrets_profile", "agent_decision_provider", "supply_chain_lock"]
    .map((key) => ({ run_profiles: { dev: { [key]: path } } }));
  for (const fields of [{ entry: path }, ...profiles]) {
    using folder = new Folder({ "touba.project.json": { ...PROJECT, ...fields } });
    assert.throws(() => readProject(folder.root), { code: "InvalidProjectFile", message: /backslash/ });
  }
  using folder = new Folder(SOURCES);
  await resolveRunPlan({ project: folder.root });
  const plan = folder.json(PLAN);
  for (
    const key of [
      "air",
      "manifest",
      "secrets_profile",
      "supply_chain_lock",
      "agent_decision_provider",
      "project_root",
      "protected_files",
    ]
  ) {
    folder.write(PLAN, { ...plan, [key]: Array.isArray(plan[key]) ? [path] : path });
    await assert.rejects(resolveRunPlan({ runPlan: folder.path(PLAN) }), {
      code: "InvalidRunPlan",
      message: /backslash/,
    });
  }
});
