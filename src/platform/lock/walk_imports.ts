import { dirname, extname } from "node:path";
import { init } from "es-module-lexer";
import type { Place } from "../../core/errors/diagnostic.ts";
import { isFile, realPath } from "../files/paths.ts";
import { readBytes } from "../files/file_digest.ts";
import { pythonImports } from "./python_imports.ts";
import { type Imports, SCRIPT, scriptImports } from "./script_imports.ts";

const SHELL_SCRIPT = /\.(ba|z)?sh$/;

export interface ImportGraph {
  /** Absolute paths, the roots first. A file that does not exist is left out. */
  files: string[];
  usesSdk: boolean;
  /** Imports that only running the code would resolve: computed, remote, or mapped with `#`. */
  unfollowed: Place[];
}

/**
 * Files and all the local code that they import, found without running it: JavaScript, TypeScript, JSON, `require`,
 * literal `import()`, linked packages, and Python's `import` statements. Installed packages are not part of it, and a
 * file in another language is its own whole graph.
 */
export async function walkImports(roots: string[], pythonRoot?: string): Promise<ImportGraph> {
  await init();
  const files = new Set(roots.filter(isFile));
  const graph: ImportGraph = { files: [], usesSdk: false, unfollowed: [] };
  for (const file of files) {
    // Some runtimes resolve a linked file's imports beside the link, and others beside its target.
    files.add(realPath(file));
    const isPython = file.endsWith(".py");
    if (!isPython && !SCRIPT.test(file) && !SHELL_SCRIPT.test(file) && extname(file) !== "") continue;
    // Runtimes load code that is not valid UTF-8, which `readText` would refuse.
    const text = new TextDecoder().decode(readBytes(file));
    let imports: Imports;
    if (isPython || /^#!.*python/.test(text)) {
      imports = pythonImports(file, text, pythonRoot ?? dirname(realPath(roots[0]!)));
    } else if (SCRIPT.test(file) || /^#!.*(node|deno)/.test(text)) imports = scriptImports(file, text);
    else if (SHELL_SCRIPT.test(file) || /^#!.*sh\b/.test(text)) imports = shellImports(text);
    else continue;
    for (const each of imports.files) files.add(each);
    graph.usesSdk ||= imports.usesSdk;
    graph.unfollowed.push(...imports.unfollowed.map((offset) => ({ file, line: lineAt(text, offset) })));
  }
  return { ...graph, files: [...files] };
}

/** A shell resolves what it sources from its current folder and its PATH, which are known only at run time. */
function shellImports(text: string): Imports {
  const sourced = text.matchAll(/(?<=(?:^|[;&|(]|\bthen|\bdo)[ \t]*)(?:\.|source)[ \t]+\S/gm);
  return { files: [], usesSdk: false, unfollowed: [...sourced].map(({ index }) => index) };
}

function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split("\n").length;
}
