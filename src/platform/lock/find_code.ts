import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import type { Binding, Manifest } from "../../core/authority/manifest/manifest.ts";
import type { Place } from "../../core/errors/diagnostic.ts";
import { readText } from "../files/read_text.ts";
import { statIfPresent } from "../files/write_file.ts";
import { handlerEntry, manifestFolder, workingFolder } from "../sandbox/handler_entry.ts";
import { isFile, isWithin, lineage, realPath } from "../files/paths.ts";
import { isObject } from "../../core/json/is_object.ts";
import { parseJsonc } from "../../core/json/jsonc.ts";
import { canonical, filesBelow } from "./folders.ts";
import { walkImports } from "./walk_imports.ts";
import { moduleFiles } from "./python_imports.ts";
import { installedPackage, packageCode, SCRIPT, SDK_NAME } from "./script_imports.ts";

const PACKAGE_FILES = ["package.json", "deno.json", "deno.jsonc"];
const SCRIPT_ARTIFACTS = [...PACKAGE_FILES, "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"]
  .concat("deno.lock", "bun.lock");
const PYTHON_ARTIFACTS = ["pyproject.toml", "requirements.txt", "uv.lock", "poetry.lock", "Pipfile.lock"];

/**
 * Only these extensions count as code. Any other argument that names a file may be data, which a handler may change.
 */
const CODE_ARGUMENT = /\.([cm]?[jt]sx?|py|rb|php|pl|lua|sh|bash|ps1|jar|wasm)$/;

/** The code behind a handler or a provider as it is now. Paths are absolute. */
export interface FoundCode {
  entry: string;
  /** Files that were named explicitly may not exist. */
  files: string[];
  artifacts: string[];
  root: string;
  name: string | null;
  version: string | null;
  /** The files of the installed SDK, or none when it is missing. The copy inside Touba is not locked. */
  sdk: string[] | undefined;
  unfollowed: Place[];
  /** The manifest names it by an absolute path, so it stays where it is when the project moves. */
  isAbsolute?: boolean;
}

interface Launch {
  /** The files that the command starts from, its entry first. */
  roots: string[];
  runsInTouba: boolean;
  pythonRoot?: string;
  declared?: Binding["handler_package"];
}

/** `undefined` when the command names no local file, or one that does not exist. */
export async function findHandlerCode(manifest: Manifest, binding: Binding): Promise<FoundCode | undefined> {
  const { kind, command, args } = binding.handler;
  const [reachedBy, base] = [manifestFolder(manifest), realPath(manifestFolder(manifest))];
  const settle = (path: string): string =>
    isWithin(reachedBy, path) ? join(base, relative(reachedBy, path)) : canonical(path);
  const cwd = realPath(workingFolder(manifest, binding));
  const entry = handlerEntry(manifest, binding);
  const written = entry && (args[entry.argIndex] ?? command);
  const module = /^python[\d.]*$/.test(basename(command)) && args[0] === "-m" ? args[1] : undefined;

  let started: string[] = [];
  if (module !== undefined) started = moduleFiles(cwd, `${module}.__main__`).reverse();
  // Touba resolves a command, and the file of a `deno` handler. Any other program resolves its own, from its real
  // folder.
  else if (entry) started = [command === "deno" || entry.argIndex < 0 ? settle(entry.path) : resolve(cwd, written!)];
  if (kind === "process" && !started.every(isFile)) return undefined;

  const preloads = args.map((argument) => resolve(cwd, argument.replace(/^--[\w-]+=/, "")))
    .filter((path) => CODE_ARGUMENT.test(path));
  // An absolute command belongs to the machine, and an environment's python is an installed package.
  const isOwnCommand = /^[^/].*\//.test(command) && !/(^|\/)(\.?venv|node_modules)\//.test(command);
  const local = [...started, ...preloads, ...isOwnCommand ? [settle(resolve(reachedBy, command))] : []].filter(isFile);
  const roots = [...local, ...expand(base, binding.handler_package?.files ?? [])];
  if (roots.length === 0) return undefined;
  const launch = {
    roots,
    runsInTouba: command === "deno" && kind === "process",
    pythonRoot: module && cwd,
    declared: binding.handler_package,
  };
  return { ...await findCode(base, launch), isAbsolute: written !== undefined && isAbsolute(written) };
}

export async function findProviderCode(base: string, file: string): Promise<FoundCode | undefined> {
  return isFile(file) ? await findCode(base, { roots: [file], runsInTouba: true }) : undefined;
}

async function findCode(base: string, { roots, runsInTouba, pythonRoot, declared = {} }: Launch): Promise<FoundCode> {
  const entry = roots[0]!;
  const graph = await walkImports(roots, pythonRoot);
  const known = SCRIPT.test(entry) ? SCRIPT_ARTIFACTS : entry.endsWith(".py") ? PYTHON_ARTIFACTS : [];
  const artifactsIn = (folder: string): string[] => known.map((name) => join(folder, name)).filter(isFile);
  const above = foldersUpTo(entry, base);
  const root = declared.package_root === undefined
    ? above.find((folder) => artifactsIn(folder).length > 0) ?? above.at(-1)!
    : resolve(base, declared.package_root);
  const folders = [...new Set([root, ...above])];
  const identity = identityOf(artifactsIn(root).find((file) => PACKAGE_FILES.includes(basename(file))));
  return {
    entry,
    files: [...new Set([...roots, ...graph.files])],
    // In a workspace, the dependency lock file sits above the package.
    artifacts: declared.dependency_artifacts?.map((path) => resolve(base, path)) ?? folders.flatMap(artifactsIn),
    root,
    name: declared.name ?? identity.name,
    version: declared.version ?? identity.version,
    sdk: graph.usesSdk && !runsInTouba ? installedSdk(entry) : undefined,
    unfollowed: graph.unfollowed,
  };
}

function installedSdk(entry: string): string[] {
  const folder = installedPackage(realPath(entry), SDK_NAME);
  return folder === undefined ? [] : packageCode(folder);
}

/**
 * The folders from the entry's up to the first that holds the manifest. Anything above would not move with a project.
 */
function foldersUpTo(entry: string, base: string): string[] {
  const folders = lineage(dirname(entry));
  const last = folders.findIndex((folder) => isWithin(folder, base));
  return last < 0 ? [dirname(entry)] : folders.slice(0, last + 1);
}

function expand(base: string, paths: string[]): string[] {
  return paths.map((path) => resolve(base, path))
    .flatMap((path) => statIfPresent(path)?.isDirectory ? filesBelow(path) : [path]);
}

/** A damaged package file gives no name or version. Its digest still shows that it has changed. */
function identityOf(file: string | undefined): Pick<FoundCode, "name" | "version"> {
  let fields: unknown;
  try {
    fields = file && parseJsonc(readText(file), { file, code: "DependencyArtifactChanged" }).value;
  } catch {
    fields = undefined;
  }
  const text = (key: string): string | null => isObject(fields) && typeof fields[key] === "string" ? fields[key] : null;
  return { name: text("name"), version: text("version") };
}
