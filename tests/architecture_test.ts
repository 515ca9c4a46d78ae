import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { REPOSITORY } from "./support/touba.ts";

const sources = new Map(
  ["src", "sdk"].flatMap((folder) =>
    readdirSync(join(REPOSITORY, folder), { recursive: true }).map((file) => join(folder, file))
  )
    .filter((file) => file.endsWith(".ts"))
    .map((file) => [file, Deno.readTextFileSync(join(REPOSITORY, file)).replace(/^\s*(\/\/|\/?\*).*/gm, "")]),
);

const resolved = (file, name) => name.startsWith(".") ? join(dirname(file), name) : name;

/** What a file imports statically: other files by their path, packages by name. */
function importsOf(file, { types = true } = {}) {
  return [...sources.get(file).matchAll(/^(?:import|export) (type )?(?:[^;"]*? from )?"(.+)";/gm)]
    .filter(([, isType]) => types || !isType)
    .map(([, , name]) => resolved(file, name));
}

/** The files of `src/` that a file names in any import, `import()` included. */
function dependenciesOf(file) {
  const lazy = [...sources.get(file).matchAll(/\bimport\(\s*"(.+?)"/g)].map(([, name]) => resolved(file, name));
  return [...importsOf(file), ...lazy].filter((name) => name.startsWith("src/"));
}

const TIERS = ["core", "platform", "host", "tooling", "frontends"];
const files = [...sources.keys()].filter((file) => file.startsWith("src/"));
const tierOf = (file) => TIERS.indexOf(file.split("/")[1]);

/** `src/host` is one folder. In any other tier, each child is one, with all that lies below it. */
function folderOf(file) {
  return file.startsWith("src/host/") ? "src/host" : file.split("/").slice(0, 3).join("/");
}

function assertNoCycle(nodes, edgesOf) {
  const cleared = new Set();
  const visit = (node, trail) => {
    assert.ok(!trail.includes(node), [...trail, node].join(" → "));
    if (cleared.has(node)) return;
    for (const next of edgesOf(node)) visit(next, [...trail, node]);
    cleared.add(node);
  };
  for (const node of nodes) visit(node, []);
}

Deno.test("no import goes up a tier, and no two folders import each other", () => {
  assert.deepEqual(files.filter((file) => tierOf(file) === -1), []);
  for (const file of files) {
    assert.deepEqual(dependenciesOf(file).filter((name) => tierOf(name) > tierOf(file)), [], file);
  }
  const folders = Map.groupBy(files, folderOf);
  assertNoCycle(
    folders.keys(),
    (folder) => folders.get(folder).flatMap(dependenciesOf).map(folderOf).filter((other) => other !== folder),
  );
});

Deno.test("a front end holds no SQL, imports nothing from the journal, and has no files that import each other", () => {
  const frontEnds = files.filter((file) => file.startsWith("src/frontends/"));
  for (const file of frontEnds) {
    assert.deepEqual(dependenciesOf(file).filter((name) => name.startsWith("src/platform/journal/")), [], file);
    assert.doesNotMatch(
      sources.get(file),
      /\b(SELECT|INSERT|UPDATE|DELETE FROM|PRAGMA) |node:sqlite|\.database\b/,
      file,
    );
  }
  assertNoCycle(frontEnds, (file) => dependenciesOf(file).filter((name) => name.startsWith("src/frontends/")));
});

const PURE_PACKAGES = ["valibot", "jsonc-parser", "@cfworker/json-schema", "re2js"];

Deno.test("the core does no I/O, and uses web APIs only", () => {
  const core = files.filter((file) => file.startsWith("src/core/"));
  assert.notEqual(core.length, 0);
  for (const file of core) {
    const outside = importsOf(file).filter((name) => !name.startsWith("src/core/") && name !== "sdk/wire.ts");
    assert.deepEqual(outside.filter((name) => !PURE_PACKAGES.includes(name)), [], file);
    assert.doesNotMatch(sources.get(file), /\bDeno\.[a-zA-Z]|\bprocess\.[a-z]|\b(fetch|import)\(|\bconsole\./, file);
  }
});

Deno.test("the SDK depends on nothing", () => {
  for (const file of [...sources.keys()].filter((file) => file.startsWith("sdk/"))) {
    assert.deepEqual(importsOf(file).filter((name) => !/^(sdk\/|node:)/.test(name)), [], file);
  }
});

Deno.test("no module imports itself, however indirectly", () => {
  assertNoCycle(sources.keys(), (file) => importsOf(file, { types: false }).filter((name) => sources.has(name)));
});

Deno.test("touba run loads neither MCP, Restate nor the server", () => {
  const loaded = new Set(["src/frontends/cli/main.ts", "src/frontends/cli/commands/run.ts"]);
  for (const file of loaded) {
    if (sources.has(file)) importsOf(file, { types: false }).forEach((name) => loaded.add(name));
  }
  assert.ok(loaded.has("src/core/runtime/gate/gate.ts"));
  assert.deepEqual(
    [...loaded].filter((name) =>
      /modelcontextprotocol|restate|croner|^src\/frontends\/(server|cluster|mcp)\//.test(name)
    ),
    [],
  );
});

Deno.test("the library exports only what it promises to keep", async () => {
  assert.deepEqual(Object.keys(await import("../mod.ts")), ["ToubaError", "compile", "open", "run"]);
});
