import { RE2JS, RE2JSSyntaxException } from "re2js";
import { ToubaError } from "../../errors/touba_error.ts";
import type { JsonPath } from "../../json/path.ts";
import type { Manifest } from "../manifest/manifest.ts";

/** Matching takes time in proportion to the text's length and to the size of the compiled pattern. */
const MAX_PROGRAM_SIZE = 10_000;

/** The matchers for these patterns, each with its place in the manifest. They take time linear in the text. */
export function compilePatterns(manifest: Manifest, written: [JsonPath, string][]): Manifest["patterns"] {
  return new Map(written.map(([path, pattern]) => {
    const refusal = (problem: string, help: string): ToubaError =>
      new ToubaError("InvalidToolBindingManifest", `a pattern ${problem}`, { help, place: manifest.placeOf(path) });
    let compiled: RE2JS;
    try {
      compiled = RE2JS.compile(pattern);
    } catch (thrown) {
      if (!(thrown instanceof RE2JSSyntaxException)) throw thrown;
      throw refusal(
        `is not valid: ${thrown.getDescription()}`,
        "use RE2's syntax, with no lookaround or backreference",
      );
    }
    if (compiled.programSize() > MAX_PROGRAM_SIZE) {
      throw refusal("is too large", "lower its counts of repeats, and bound the length with max_length");
    }
    return [pattern, (text: string) => compiled.testExact(text)];
  }));
}
