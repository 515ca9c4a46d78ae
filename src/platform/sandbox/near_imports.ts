import { dirname, join, resolve } from "node:path";
import { isFile } from "../files/paths.ts";
import { openingOf } from "./runtime_paths.ts";

const MAX_SOURCE_BYTES = 256 * 1024;

const RELATIVE_IMPORT = /\b(?:from|import|require)\s*\(?\s*["'](\.\.?\/[^"'\n]+)["']/g;
const PYTHON_IMPORT = /^[ \t]*(?:from +([\w.]+) +import +([\w, ]*)|import +([\w., ]+))/gm;

/**
 * The files that a script imports by a relative path, or from its own folder in Python. Only code files are returned,
 * because the script is given read access to them.
 */
export function nearImports(script: string): string[] {
  const [source, folder] = [openingOf(script, MAX_SOURCE_BYTES), dirname(script)];
  if (script.endsWith(".py")) {
    return [...source.matchAll(PYTHON_IMPORT)]
      .flatMap(([, from, members, names]) =>
        from ? [from, ...members!.split(",").map((name) => `${from}.${name.trim()}`)] : names!.split(",")
      )
      .map((name) => join(folder, ...name.trim().split(" ")[0]!.split(".")))
      .flatMap((base) => [`${base}.py`, join(base, "__init__.py")])
      .filter(isFile);
  }
  return [...source.matchAll(RELATIVE_IMPORT)]
    .flatMap(([, path]) => ["", ".js", "/index.js"].map((ending) => resolve(folder, path + ending)))
    .filter((path) => /\.[cm]?[jt]sx?$/.test(path) && isFile(path));
}
