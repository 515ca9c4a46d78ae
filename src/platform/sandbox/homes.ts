import { isAbsolute, join } from "node:path";
import type { Manifest } from "../../core/authority/manifest/manifest.ts";
import { canonicalDigest } from "../../core/json/canonical_digest.ts";
import { absolutePath } from "../files/absolute_path.ts";
import { homeFolder } from "../files/home_folder.ts";
import { realPath } from "../files/paths.ts";

/** Where Touba keeps this user's persistent data, outside any project. */
export function dataFolder(): string {
  const given = Deno.env.get(Deno.build.os === "windows" ? "LOCALAPPDATA" : "XDG_DATA_HOME") ?? "";
  return join(isAbsolute(given) ? given : join(homeFolder(), ".local/share"), "touba");
}

/** No scope can reach this folder, so each process sees only its own home. */
export function homesFolder(): string {
  return join(dataFolder(), "homes");
}

/**
 * Creates the persistent home of a manifest's server or client, for one identity ("" for a caller with none). Returns
 * `undefined` if this user cannot write there, as in a read-only container.
 */
export async function lastingHome(manifest: Manifest, name: string, identity: string): Promise<string | undefined> {
  const digest = await canonicalDigest([realPath(absolutePath(manifest.file)), name, identity]);
  const home = join(homesFolder(), `${name.replace(/\W/g, "_").slice(0, 40)}-${digest.slice(0, 32)}`);
  return await Deno.mkdir(home, { recursive: true, mode: 0o700 }).then(() => realPath(home), () => undefined);
}
