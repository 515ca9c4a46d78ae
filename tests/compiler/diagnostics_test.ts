/**
 * diagnostics.snapshot.txt holds programs and what is said of each. A case starts with `=== Code, Code: title`, may
 * have `--- module a.b` sections, and ends with `--- says`. To add one, write all but what it says. Then, or after a
 * change of wording, run this file with UPDATE_SNAPSHOTS=1 and read the diff.
 */
import assert from "node:assert/strict";
import { LANGUAGE_CODES } from "../../src/core/errors/codes/language.ts";
import { renderDiagnostic } from "../../src/core/errors/render.ts";
import { compileText } from "./support.ts";

const SNAPSHOT = new URL("./diagnostics.snapshot.txt", import.meta.url);

/** Programs too large to keep in the snapshot, which names them between << and >>. */
const GENERATED: Record<string, string> = {
  "1002 unknown types": Array.from({ length: 1002 }, (_, index) => `    f${index} is Nope`).join("\n"),
  "a text of a million characters": JSON.stringify("x".repeat(1e6)),
  "70 times Big": Array(70).fill("Big").join(", "),
  "200 brackets": "[".repeat(200) + "]".repeat(200),
};

const cases = Deno.readTextFileSync(SNAPSHOT).split(/^(?==== )/m).map((section) => {
  const [given, says = ""] = section.split(/^--- says\n/m);
  const [heading] = given.split("\n");
  const [main, ...others] = given.slice(heading.length + 1).replace(/<<(.*)>>/g, (_, name) => GENERATED[name])
    .split(/^--- (?=module )/m);
  const modules = Object.fromEntries(others.map((text) => [text.match(/^module (.*)/)![1], text.replace(/^.*\n/, "")]));
  const { diagnostics } = compileText(main, modules);
  const rendered = diagnostics.slice(-10).map((each) => `${renderDiagnostic(each)}\n\n`).join("");
  return { heading, given, says, rendered, diagnostics, codes: heading.slice(4).split(":")[0].split(", ") };
});

const isUpdating = Deno.env.get("UPDATE_SNAPSHOTS") === "1";
if (isUpdating) {
  Deno.writeTextFileSync(SNAPSHOT, cases.map(({ given, rendered }) => `${given}--- says\n${rendered}`).join(""));
}

for (const { heading, says, rendered, diagnostics, codes } of cases) {
  Deno.test(heading.slice(4), () => {
    assert.deepEqual([...new Set(diagnostics.map(({ code }) => code))].sort(), codes.toSorted());
    if (!isUpdating) assert.equal(rendered, says);
  });
}

Deno.test("every code of the language has a snapshot, and a row in the manual", () => {
  const manual = Deno.readTextFileSync(new URL("../../docs/reference/diagnostics.md", import.meta.url));
  const shown = cases.map(({ rendered }) => rendered).join("");
  assert.deepEqual(Object.keys(LANGUAGE_CODES).filter((code) => !shown.includes(`[${code}]`)), []);
  assert.deepEqual(Object.keys(LANGUAGE_CODES).filter((code) => !manual.includes(`\`${code}\``)), []);
});
