import { dirname, join } from "node:path";
import { isFile } from "../files/paths.ts";
import type { Imports } from "./script_imports.ts";

const IMPORT = /(?:^|[;:])[ \t]*(?:from[ \t]+(\.*)([^\s.]\S*)?[ \t]+)?import\b[ \t]*(\([^)]*\)|(?:\\\r?\n|[^\n;#])*)/gm;
const COMPUTED =
  /\b(?:import_module|__import__|spec_from_file_location|run_path|run_module|sys\.path\.(?:insert|append|extend))\s*\(/g;

/** The modules that `import` and `from … import` statements find under `root`, the first folder on Python's path. */
export function pythonImports(file: string, text: string, root: string): Imports {
  const files = [...text.matchAll(IMPORT)].flatMap(([, dots = "", from = "", list = ""]) => {
    const folder = dots === "" ? root : join(dirname(file), "../".repeat(dots.length - 1));
    const names = list.replace(/#.*/g, "").split(",").flatMap((item) => item.match(/[\p{L}\p{N}_.]+/u) ?? []);
    return [from, ...names.map((name) => `${from}.${name}`)].flatMap((module) => moduleFiles(folder, module));
  });
  return { files, usesSdk: false, unfollowed: [...text.matchAll(COMPUTED)].map(({ index }) => index) };
}

/** Importing `a.b` runs `a` first. Where a source is missing, Python runs a `.pyc` that is in its place. */
export function moduleFiles(folder: string, module: string): string[] {
  const steps = module.split(".").filter(Boolean);
  return steps
    .map((_, index) => join(folder, ...steps.slice(0, index + 1)))
    .flatMap((path) => [`${path}.py`, join(path, "__init__.py")])
    .flatMap((source) => [source, `${source}c`].find(isFile) ?? []);
}
