import { type Manifest, parseManifest } from "../../core/authority/manifest/manifest.ts";
import { readText } from "../files/read_text.ts";
import { withPins } from "./pins_file.ts";

/** The text comes back too, so that a lock hashes what was parsed and not a second reading. */
export function loadManifest(path: string): { manifest: Manifest; text: string } {
  const text = readText(path);
  return { manifest: withPins(parseManifest(text, path)), text };
}
