import { join } from "node:path";
import { ToubaError } from "../../core/errors/touba_error.ts";

const EMPTY_FILE = "location_data";

/** Where Deno keeps handlers' compiled code between runs. */
export function cacheFolder(): string {
  if (Deno.build.os === "windows") return join(Deno.env.get("TEMP") ?? ".", "touba");
  return join(Deno.env.get("TMPDIR") || "/tmp", `touba-deno-${Deno.uid()}`);
}

/** Creates the cache folder. Its contents are executed, so a folder that another user could write to is refused. */
export function privateCacheFolder(): string {
  const folder = cacheFolder();
  const refusal = (fault: string): ToubaError =>
    new ToubaError("ToolHandlerProcessError", `${folder}, the cache for deno handlers, ${fault}`, {
      help: "set TMPDIR to a folder in which this user may write",
    });
  try {
    Deno.mkdirSync(folder, { recursive: true, mode: 0o700 });
  } catch {
    throw refusal("cannot be made");
  }
  const { isDirectory, uid, mode } = Deno.lstatSync(folder);
  const isPrivate = Deno.build.os === "windows" || (isDirectory && uid === Deno.uid() && (mode! & 0o077) === 0);
  if (!isPrivate) throw refusal("is not private to this user");
  // Deno's `caches` API writes under this name without any permission. A file in its way makes it fail in every Worker.
  Deno.writeTextFileSync(join(folder, EMPTY_FILE), "");
  return folder;
}

/** A file that holds nothing, and that no handler can write. */
export function emptyFile(): string {
  return join(privateCacheFolder(), EMPTY_FILE);
}
