import assert from "node:assert/strict";
import { serializeAir } from "../../src/core/air/serialize.ts";
import { format } from "../../src/core/compiler/format.ts";
import { renderDiagnostic } from "../../src/core/errors/render.ts";
import { airOf, compileText } from "./support.ts";

function blocksOf(page: string, language: string) {
  const text = Deno.readTextFileSync(new URL(`../../docs/reference/${page}`, import.meta.url));
  return [...text.matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, "gm"))].map(([, block]) => block);
}

Deno.test("every example of the language reference compiles with no warning, and is formatted", () => {
  const examples = blocksOf("language.md", "tb");
  const modules = Object.fromEntries(examples.map((text) => [text.match(/^module (.*)/m)![1], text]));
  assert.ok(examples.length >= 10);
  for (const text of examples) {
    assert.deepEqual(compileText(text, modules).diagnostics.map((each) => renderDiagnostic(each)), []);
    assert.equal(format({ file: "main.tb", text }).text, text);
  }
});

Deno.test("the diagnostics page shows what its example really gets", () => {
  const [diagnostic] = compileText(blocksOf("diagnostics.md", "tb")[0]).diagnostics;
  assert.equal(`${renderDiagnostic(diagnostic)}\n`, blocksOf("diagnostics.md", "text")[0]);
});

Deno.test("the AIR page shows what its example really compiles to", () => {
  const air = airOf(blocksOf("air.md", "tb")[0]);
  assert.deepEqual(JSON.parse(serializeAir(air)), JSON.parse(blocksOf("air.md", "json")[0]));
});
