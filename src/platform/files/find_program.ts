import { delimiter, extname, isAbsolute, join } from "node:path";
import { infoOf } from "./paths.ts";

/** On Windows a file with no extension is not a program. Node ships a shell script named `npx` beside `npx.cmd`. */
const WINDOWS_SUFFIXES = [".exe", ".com", ".cmd", ".bat"];

/**
 * Looks a program up on a PATH, by default Touba's own. Relative entries are skipped, since they would run whatever is
 * in the current folder.
 */
export function findProgram(name: string, searched: string = Deno.env.get("PATH") ?? ""): string | undefined {
  const needsSuffix = Deno.build.os === "windows" && !WINDOWS_SUFFIXES.includes(extname(name).toLowerCase());
  const names = needsSuffix ? WINDOWS_SUFFIXES.map((suffix) => name + suffix) : [name];
  return searched.split(delimiter)
    .filter((folder) => isAbsolute(folder))
    .flatMap((folder) => names.map((each) => join(folder, each)))
    .find((path) => {
      const info = infoOf(path);
      return info?.isFile && (Deno.build.os === "windows" || (info.mode! & 0o111) !== 0);
    });
}
