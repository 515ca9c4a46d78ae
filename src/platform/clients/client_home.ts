import { isUtf8 } from "node:buffer";
import { dirname, join } from "node:path";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { fileError } from "../files/file_error.ts";
import { homeFolder } from "../files/home_folder.ts";
import { infoOf, realPath } from "../files/paths.ts";

/** Returns a text with its credentials removed. */
export type Scrub = (text: string, file: string) => string;

/**
 * Copies a client's settings from the user's home to its private one. It does so only while that is empty, since the
 * client could otherwise have left a symbolic link there to redirect a copy.
 */
export function fillHome(home: string, files: string[], scrub: Scrub): void {
  if (Deno.readDirSync(home).some(() => true)) return;
  // Iterating a Set also visits the items added on the way. `seen` stops a symbolic link from causing a loop.
  const [paths, seen] = [new Set(files), new Set<string>()];
  for (const path of paths) {
    const [from, to] = [join(homeFolder(), path), join(home, path)];
    const info = infoOf(from);
    try {
      if (info?.isDirectory && !seen.has(realPath(from))) {
        seen.add(realPath(from));
        for (const { name } of Deno.readDirSync(from)) paths.add(join(path, name));
      } else if (info?.isFile) {
        const bytes = Deno.readFileSync(from);
        Deno.mkdirSync(dirname(to), { recursive: true });
        Deno.writeFileSync(
          to,
          isUtf8(bytes) ? new TextEncoder().encode(scrub(new TextDecoder().decode(bytes), path)) : bytes,
          { mode: info.mode! },
        );
      }
    } catch (thrown) {
      // A home that is half filled would never be filled again.
      Deno.removeSync(home, { recursive: true });
      throw thrown instanceof ToubaError ? thrown : fileError(thrown, "read", from);
    }
  }
}
