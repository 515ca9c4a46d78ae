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

/** What a file imports statically: other files by their path, packages by name. */
function importsOf(file, { types = true } = {}) {
  return [...sources.get(file).matchAll(/^(?:import|export) (type )?[^;"]*? from "(.+)";/gm)]
    .filter(([, isType]) => types || !isType)
    .map(([, , name]) => name.startsWith(".") ? join(dirname(file), name) : name);
}

const BASE = ["src/errors/", "src/json/", "src/limits.ts", "src/digest.ts", "valibot", "jsonc-parser"];
const LAYERS = {
  "src/errors/": ["src/errors/"],
  "src/json/": BASE,
  "src/air/": [...BASE, "src/air/"],
  "src/compiler/": [...BASE, "src/air/", "src/compiler/"],
  "src/authority/": [...BASE, "src/air/", "src/authority/"],
  "src/runtime/": [...BASE, "src/air/", "src/authority/", "src/runtime/", "sdk/wire.ts"],
};

for (const [layer, allowed] of Object.entries(LAYERS)) {
  Deno.test(`${layer} is core: web APIs only, and nothing from the layers above`, () => {
    const files = [...sources.keys()].filter((file) => file.startsWith(layer));
    assert.notEqual(files.length, 0);
    for (const file of files) {
      assert.deepEqual(importsOf(file).filter((name) => !allowed.some((start) => name.startsWith(start))), [], file);
      assert.doesNotMatch(sources.get(file), /\bDeno\.[a-zA-Z]|\bprocess\.[a-z]|\b(fetch|import)\(|\bconsole\./, file);
    }
  });
}

Deno.test("the SDK depends on nothing", () => {
  for (const file of [...sources.keys()].filter((file) => file.startsWith("sdk/"))) {
    assert.deepEqual(importsOf(file).filter((name) => !/^(sdk\/|node:)/.test(name)), [], file);
  }
});

Deno.test("no module imports itself, however indirectly", () => {
  const cleared = new Set();
  const visit = (file, trail) => {
    assert.ok(!trail.includes(file), [...trail, file].join(" → "));
    if (cleared.has(file) || !sources.has(file)) return;
    for (const name of importsOf(file, { types: false })) visit(name, [...trail, file]);
    cleared.add(file);
  };
  for (const file of sources.keys()) visit(file, []);
});

Deno.test("touba run loads neither MCP, Restate nor the server", () => {
  const loaded = new Set(["src/cli/main.ts", "src/cli/commands/run.ts"]);
  for (const file of loaded) {
    if (sources.has(file)) importsOf(file, { types: false }).forEach((name) => loaded.add(name));
  }
  assert.ok(loaded.has("src/runtime/gate/gate.ts"));
  assert.deepEqual(
    [...loaded].filter((name) => /modelcontextprotocol|restate|croner|^src\/(server|cluster)\//.test(name)),
    [],
  );
});

Deno.test("the library exports only what it promises to keep", async () => {
  assert.deepEqual(Object.keys(await import("../mod.ts")), ["ToubaError", "compile", "run"]);
});
