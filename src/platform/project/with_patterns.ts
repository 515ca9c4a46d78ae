import { conditionsOf } from "../../core/authority/rules/constraints.ts";
import type { Manifest } from "../../core/authority/manifest/manifest.ts";
import type { JsonPath } from "../../core/json/path.ts";

/** A manifest that is ready to check calls. Only one whose rules have a `pattern` pays for loading the engine. */
export async function withPatterns<Loaded extends Manifest>(manifest: Loaded): Promise<Loaded> {
  const written: [JsonPath, string][] = [];
  for (const [ref, binding] of manifest.value.bindings) {
    for (const [where, condition] of conditionsOf(binding)) {
      for (const [path, { pattern }] of condition) {
        if (pattern !== undefined) written.push([["bindings", ref, ...where, path, "pattern"], pattern]);
      }
    }
  }
  if (written.length === 0) return manifest;
  const { compilePatterns } = await import("../../core/authority/rules/compile_patterns.ts");
  return { ...manifest, patterns: compilePatterns(manifest, written) };
}
