import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { Validator } from "@cfworker/json-schema";
import * as fc from "fast-check";
import * as v from "valibot";
import { manifestSchema } from "../../src/core/authority/manifest/manifest.ts";
import { fileSchemas } from "../../src/frontends/cli/file_schemas.ts";
import { UNDESCRIBED } from "../../src/tooling/scaffold/json_schema.ts";
import { Folder, REPOSITORY } from "../support/touba.ts";
import { ok } from "./fixtures.ts";
import { TYPED } from "./typed_project.ts";
import { parse } from "jsonc-parser";

const accepts = (schema, value) => new Validator(schema, "7").validate(value).valid;

Deno.test("every validator of a file that people edit is described whole", () => {
  for (const [name, schema] of Object.entries(fileSchemas())) {
    const [before] = JSON.stringify(schema).split(UNDESCRIBED);
    assert.equal(before, JSON.stringify(schema), `${name}: use either() or metadata at …${before.slice(-80)}`);
  }
});

Deno.test("each file of a new project names a schema that is there, and fits it", async () => {
  using folder = new Folder();
  await ok(folder, "init");
  folder.write("src/main.tb", TYPED);
  await ok(folder, "prepare --mode write");
  for (const file of ["touba.project.json", "touba.manifest.json", "touba.secrets.dev.json"]) {
    const value = folder.json(file);
    assert.ok(accepts(folder.json(value.$schema), value), file);
    assert.ok(!accepts(folder.json(value.$schema), { ...value, stray: 1 }), file);
  }
  assert.ok(
    accepts(
      JSON.parse((await ok(folder, "schema run-plan")).stdout),
      folder.json(".touba/build/dev/touba.run-plan.json"),
    ),
  );
});

function pathsIn(value, path = []) {
  const children = typeof value === "object" && value !== null ? Object.entries(value) : [];
  return children.flatMap(([key, child]) => [[...path, key], ...pathsIn(child, [...path, key])]);
}

Deno.test("the manifest's schema and its validator agree on damaged copies of the examples", () => {
  const manifests = globSync(["*/touba.manifest.json", "*/*/touba.manifest.json"], { cwd: `${REPOSITORY}/examples` })
    .sort()
    .map((path) => parse(Deno.readTextFileSync(`${REPOSITORY}/examples/${path}`)));
  const validator = new Validator(fileSchemas().manifest, "7");
  const places = manifests.flatMap((manifest) => pathsIn(manifest).map((path) => ({ manifest, path })));
  const damage = fc.constantFrom(undefined, null, true, 0, -1, 1.5, 2 ** 40, "", "none", [], [1], {}, { stray: 1 });
  fc.assert(
    fc.property(fc.constantFrom(...places), damage, ({ manifest, path }, replacement) => {
      const copy = structuredClone(manifest);
      path.slice(0, -1).reduce((parent, key) => parent[key], copy)[path.at(-1)] = replacement;
      const damaged = JSON.parse(JSON.stringify(copy));
      const [bySchema, byTouba] = [validator.validate(damaged).valid, v.is(manifestSchema, damaged)];
      // Only Touba runs the checks that are functions, such as that of a host's name.
      const mayBeLooser = typeof replacement === "string" || path.includes("brokered_secrets") ||
        path.includes("rate_limit");
      assert.ok(
        bySchema === byTouba || (bySchema && mayBeLooser),
        `${path.join(".")} = ${JSON.stringify(replacement)}`,
      );
    }),
    { seed: 21, numRuns: 400 },
  );
});
