import { sha256 } from "../../core/digest.ts";
import { fileError } from "./file_error.ts";
import { isFile } from "./paths.ts";

/** The SHA-256 of a file's bytes, or `undefined` when there is no such file. */
export async function fileDigest(path: string): Promise<string | undefined> {
  return isFile(path) ? await sha256(readBytes(path)) : undefined;
}

/**
 * The digest of a file that was already read as `text`, without any BOM. The file's bytes are hashed only if they still
 * hold that text, so that what is checked is what was parsed. Otherwise `text` is hashed, as it is for a `.tb` file's
 * AIR.
 */
export function loadedDigest(path: string, text: string): Promise<string> {
  const bytes = isFile(path) ? readBytes(path) : undefined;
  return sha256(bytes && new TextDecoder().decode(bytes) === text ? bytes : text);
}

export function readBytes(path: string): Uint8Array {
  try {
    return Deno.readFileSync(path);
  } catch (thrown) {
    throw fileError(thrown, "read", path);
  }
}
