import { dirname, join, resolve, sep } from "node:path";
import { parse } from "es-module-lexer";
import { exists, isFile, lineage, realPath } from "../files/paths.ts";
import { filesBelow } from "./folders.ts";

export const SCRIPT = /\.[cm]?[jt]sx?$/;
export const SDK_NAME = "@touba/sdk";

/** What one file imports. */
export interface Imports {
  files: string[];
  usesSdk: boolean;
  /** Offsets in the text of imports that only running the code would resolve. */
  unfollowed: number[];
}

/** Another name for this file's own `require`. */
const REQUIRE_ALIAS =
  /([\w$]+)\s*=\s*(?:require\s*(?=[;\n])|(?:[\w$]+\.)?createRequire\s*\(\s*(?:import\.meta\.(?:url|filename)|__filename)\s*\)(?!\s*[.(]))/g;
/**
 * Loaders that cannot be followed: any other `createRequire`, whose base is unknown, and ways to start code elsewhere.
 */
const OTHER_LOADER =
  /\bcreateRequire\s*(?:\(|as\b|:|;)|\bnew\s+Worker\s*\(|\bfork\s*\(|\brequire\.(?:call|apply|bind)\b/g;
const LOOKS_LIKE_IMPORT = /\b(?:from|import)\s*(["'])([^"'\n]+)\1|\bimport\s*\((?:\s*(["'`])([^"'`\n$]+)\3\s*[,)])?/g;

/**
 * The endings that CommonJS and TypeScript runners try on a name. Every match is locked, whichever a runner prefers.
 */
const EXTENSIONS = [".js", ".json", ".node", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".mts", ".cts"];
const COMPLETIONS = [...EXTENSIONS, "/package.json", ...EXTENSIONS.map((extension) => `/index${extension}`)];

export function scriptImports(file: string, text: string): Imports {
  const imports: Imports = { files: [], usesSdk: false, unfollowed: [] };
  for (const { specifier, offset } of specifiersIn(text)) {
    if (specifier === undefined || /^(#|https?:|file:)/.test(specifier)) imports.unfollowed.push(offset);
    else if (specifier === SDK_NAME || specifier.startsWith(`${SDK_NAME}/`)) imports.usesSdk = true;
    else if (/^(\.\.?(\/|$)|\/)/.test(specifier)) {
      const files = localFiles(file, specifier);
      if (files.length === 0) imports.unfollowed.push(offset);
      imports.files.push(...files);
    } else if (!specifier.includes(":") && !isBuiltin(specifier)) {
      const folder = installedPackage(file, packageNameOf(specifier));
      // A name that is not an installed package may be an alias, such as one from tsconfig's `paths`.
      if (folder === undefined) imports.unfollowed.push(offset);
      else if (isLinked(folder)) imports.files.push(...packageCode(folder));
    }
  }
  return imports;
}

/** Where Node would find a package from `file`, with links resolved. */
export function installedPackage(file: string, name: string): string | undefined {
  const found = lineage(dirname(file)).map((folder) => join(folder, "node_modules", name)).find(exists);
  return found && realPath(found);
}

export function packageCode(folder: string): string[] {
  return filesBelow(folder).filter((file) => SCRIPT.test(file) || file.endsWith(`${sep}package.json`));
}

function* specifiersIn(text: string): Generator<{ specifier: string | undefined; offset: number }> {
  // A match inside a comment or a string can only lock one file too many, or warn once too often.
  const aliases = [...text.matchAll(REQUIRE_ALIAS)];
  const names = ["require", "module\\.require", ...aliases.map(([, name]) => RegExp.escape(name!))].join("|");
  const calls = new RegExp(`(?<![.\\w$])(?:${names})\\s*\\(\\s*(?:(["'\`])([^"'\`\\n$]+)\\1\\s*\\)|[^\\s)])`, "g");
  for (const match of text.matchAll(calls)) yield { specifier: match[2], offset: match.index };
  for (const { index } of text.matchAll(OTHER_LOADER)) {
    const isFollowed = aliases.some((alias) => index >= alias.index && index < alias.index + alias[0].length);
    if (!isFollowed) yield { specifier: undefined, offset: index };
  }
  try {
    for (const found of parse(text)[0]) {
      if (found.type === "import-meta") continue;
      const isComputed = found.type === "dynamic" && found.glob;
      yield { specifier: isComputed ? undefined : found.specifier, offset: found.start };
    }
  } catch {
    // The lexer gives up on JSX, and on code that is being edited.
    for (const match of text.matchAll(LOOKS_LIKE_IMPORT)) {
      yield { specifier: match[2] ?? match[4], offset: match.index };
    }
  }
}

/** `require` takes a path and `import` a URL, which may hold escapes and a query. */
function localFiles(importer: string, specifier: string): string[] {
  const unescaped = specifier.replace(/[?#].*/, "").replace(/(%[0-9a-f]{2})+/gi, (escapes) => {
    return new TextDecoder().decode(Uint8Array.fromHex(escapes.replaceAll("%", "")));
  });
  return [...new Set([specifier, unescaped])].flatMap((name) => {
    const path = resolve(dirname(importer), name);
    // TypeScript imports a source by its compiled name, such as `a.js` for `a.ts`, and its runners prefer the source.
    const sources = [path.replace(/\.([cm]?)js$/, ".$1ts"), path.replace(/\.jsx?$/, ".tsx")].filter(isFile);
    if (isFile(path)) return /\.[cm]?tsx?$/.test(importer) ? [path, ...sources] : [path];
    const completed = [...sources, ...COMPLETIONS.map((ending) => resolve(path + ending)).filter(isFile)];
    // A folder's package.json may name any file in it as its main one.
    return isFile(join(path, "package.json")) ? [...completed, ...packageCode(path)] : completed;
  });
}

/** `node:module` is slow to load, and most handlers name Node's modules with their prefix. */
function isBuiltin(specifier: string): boolean {
  return process.getBuiltinModule("node:module").isBuiltin(specifier);
}

function packageNameOf(specifier: string): string {
  return specifier.split("/").slice(0, specifier.startsWith("@") ? 2 : 1).join("/");
}

/** A workspace or `file:` package is the project's own code: no dependency lock file holds its digest. */
function isLinked(folder: string): boolean {
  return !folder.split(sep).includes("node_modules");
}
