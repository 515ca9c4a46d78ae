import { basename, dirname, join, resolve } from "node:path";
import { fileError } from "../files/file_error.ts";
import { isFile, realPath } from "../files/paths.ts";

/** `path` with the links in its parent folders resolved, so that it is the same however the project was reached. */
export function canonical(path: string): string {
  return join(realPath(dirname(resolve(path))), basename(path));
}

/** The files below a folder, except hidden ones, installed packages and Python's caches. */
export function filesBelow(folder: string): string[] {
  try {
    return [...Deno.readDirSync(folder)]
      .filter(({ name }) => !name.startsWith(".") && name !== "node_modules" && name !== "__pycache__")
      .flatMap(({ name, isDirectory }) => isDirectory ? filesBelow(join(folder, name)) : join(folder, name))
      .filter(isFile)
      .sort();
  } catch (thrown) {
    throw fileError(thrown, "read", folder);
  }
}
