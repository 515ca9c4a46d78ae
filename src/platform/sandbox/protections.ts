import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { layersOf, remoteUrlOf } from "../../core/authority/grants/permissions.ts";
import type { Binding, Manifest } from "../../core/authority/manifest/manifest.ts";
import { absolutePath } from "../files/absolute_path.ts";
import { exists, isFile, isWithin, lineage, linksOn, linkTarget, realPath } from "../files/paths.ts";
import { cacheFolder } from "./cache_folder.ts";
import { handlerEntry, manifestFolder } from "./handler_entry.ts";
import { dataFolder, homesFolder } from "./homes.ts";
import { CLIENT_NAMES, type Covered, HIDDEN_NAMES, READ_ONLY_NAMES } from "./masks.ts";
import { nearImports } from "./near_imports.ts";
import { OWN_DENO, SDK_FOLDER, SUPERVISOR_FOLDER } from "./own_files.ts";

/** Absolute paths of the files that a run uses. */
export interface ProtectedPaths {
  /** Secrets files, the journal, checkpoints. They are not writable either. */
  unreadable: string[];
  /** Sources, AIR, manifest, lock, profiles, the provider. */
  unwritable: string[];
}

const UNREADABLE_NAMES = [".touba", ...HIDDEN_NAMES];
const UNWRITABLE_NAMES = ["touba.project.json", ...READ_ONLY_NAMES];

/** The paths that no scope may reach, as the disk stands now. */
export class Protections {
  readonly #manifest: Manifest;
  readonly #given: ProtectedPaths;
  readonly #unreadable: string[];
  #unwritable: string[] | undefined;

  constructor(manifest: Manifest, given: ProtectedPaths) {
    this.#manifest = manifest;
    this.#given = given;
    this.#unreadable = resolved([...given.unreadable, ...this.#inProject(UNREADABLE_NAMES), homesFolder()]);
  }

  /**
   * A protected path that reading `scope` would reach. With `isMasked`, paths that the OS sandbox hides do not count.
   */
  againstReading(scope: string, isMasked = false): string | undefined {
    const covered = isMasked ? this.#hiddenIn(scope) : [];
    const masked = !isMasked ? [] : covered.includes(join(realPath(scope), ".touba")) ? UNREADABLE_NAMES : HIDDEN_NAMES;
    return overlap(scope, this.#unreadable.filter((path) => !covered.includes(path)), UNREADABLE_NAMES, masked);
  }

  againstWriting(scope: string, isMasked = false, isGitWritable = false): string | undefined {
    const real = realPath(scope);
    const isOpen = (path: string): boolean => isMasked && isGitWritable && basename(path) === ".git";
    const names = UNWRITABLE_NAMES.filter((name) => !isOpen(name));
    const paths = this.#unwritablePaths().filter((path) => !isOpen(path));
    const reached = this.againstReading(scope, isMasked);
    if (reached || CLIENT_NAMES.includes(basename(real))) return reached ?? real;
    if (!isMasked) return overlap(scope, paths, names, []) ?? CLIENT_NAMES.map((name) => join(real, name)).find(exists);
    if (!this.#isRoot(real)) return overlap(scope, paths, names, READ_ONLY_NAMES);
    // A mask cannot keep a link from being replaced, unless the link lies in a folder that is masked.
    const own = [...paths, ...this.#unreadable].filter((path) => isBelow(real, path));
    const isLoose = (path: string): boolean =>
      linkTarget(path) !== undefined && !READ_ONLY_NAMES.includes(relative(real, path)) &&
      !own.some((folder) => isBelow(folder, path));
    return own.find(isLoose) ?? overlap(scope, paths.filter((path) => !own.includes(path)), names, names);
  }

  /** Touba's own paths that the OS sandbox must cover in these scopes, which have passed the checks above. */
  coveredIn(readable: string[], writable: string[], isGitWritable: boolean): Covered {
    const hidden = [...readable, ...writable].flatMap((scope) => this.#hiddenIn(scope));
    const isWritable = (path: string): boolean => writable.some((scope) => isBelow(realPath(scope), path));
    const readOnly = [...this.#unwritablePaths(), realPath(dataFolder())]
      .filter((path) => isWritable(path) && !(isGitWritable && basename(path) === ".git"));
    const named = resolved(this.#inProject([".touba", "node_modules", "touba.project.json"]));
    return { hidden, readOnly, reserved: [...hidden, ...readOnly].filter((path) => named.includes(path)) };
  }

  /** The project's folder, or the repository that it is in. */
  #isRoot(real: string): boolean {
    const project = realPath(manifestFolder(this.#manifest));
    return real === project || (isWithin(real, project) && exists(join(real, ".git")));
  }

  /**
   * The protected paths in a scope that a mask can hide. It cannot hide a file that is created later, such as those
   * that SQLite keeps beside a journal.
   */
  #hiddenIn(scope: string): string[] {
    const real = realPath(scope);
    const named = resolved(this.#inProject(UNREADABLE_NAMES));
    const canCover = (path: string): boolean =>
      named.some((each) => isWithin(each, path)) || (exists(path) && !exists(`${path}-wal`));
    const isAtTop = (path: string): boolean => HIDDEN_NAMES.some((name) => path === join(real, name));
    const own = this.#unreadable.filter(this.#isRoot(real) ? canCover : isAtTop);
    return [...own, ...resolved([homesFolder()])].filter((path) => isBelow(real, path));
  }

  #unwritablePaths(): string[] {
    return this.#unwritable ??= resolved([
      ...this.#given.unwritable,
      ...this.#inProject(UNWRITABLE_NAMES),
      ...withOwnCode(this.#manifest).flatMap((binding) => this.#codeOf(binding)),
      ...[absolutePath(this.#manifest.file), SDK_FOLDER, SUPERVISOR_FOLDER, OWN_DENO, cacheFolder()],
    ]);
  }

  /**
   * The code that a handler may read, which is its root folder. A file with no root of its own, such as one beside the
   * manifest, gets the roots of the project files that it imports.
   */
  codeAround(binding: Binding, entry: string): string[] {
    const project = manifestFolder(this.#manifest);
    const code = new Set([entry, this.handlerRoot(entry)]);
    // Under Deno's permissions imports are not followed, since a denial tells the user to add `code_paths`. In the OS
    // sandbox the file would only seem to be missing.
    if (layersOf(binding).includes("permissions")) return [...code];
    // A set's loop also visits what is added on the way.
    for (const path of code) {
      if (this.handlerRoot(path) !== path || !isFile(path)) continue;
      for (const file of nearImports(path)) {
        if (isWithin(realPath(project), realPath(file)) && !this.againstReading(file)) code.add(this.handlerRoot(file));
      }
    }
    return [...code];
  }

  /** The folder of code around a handler's file, or the file alone when that folder holds something unreadable. */
  handlerRoot(entry: string): string {
    const project = manifestFolder(this.#manifest);
    const folders = lineage(dirname(entry));
    const root = isWithin(project, entry)
      ? join(project, relative(project, entry).split(sep)[0]!)
      : folders.find((folder) => basename(folder) === "handlers") ?? dirname(entry);
    return folders.some((folder) => isWithin(root, folder) && this.againstReading(folder)) ? entry : root;
  }

  #codeOf(binding: Binding): string[] {
    const project = manifestFolder(this.#manifest);
    const entry = handlerEntry(this.#manifest, binding)?.path;
    const { command } = binding.handler;
    const program = /[\\/]/.test(command) && !remoteUrlOf(binding) ? resolve(project, command) : project;
    return [
      ...entry ? this.codeAround(binding, entry) : [],
      // An interpreter in the project, as in a virtual environment, is code too.
      ...isWithin(project, program) && program !== project ? [this.handlerRoot(program)] : [],
      ...(binding.sandbox.code_paths ?? []).map((path) => resolve(project, path)),
      ...installedSdks(project),
    ];
  }

  #inProject(names: string[]): string[] {
    return names.map((name) => join(manifestFolder(this.#manifest), name));
  }
}

/** `touba sdk install` links the SDK from outside `node_modules`, and copies the Python one into the project. */
export function installedSdks(folder: string): string[] {
  return lineage(folder).flatMap((each) => [join(each, "node_modules/@touba/sdk"), join(each, "touba_sdk")]).filter(
    exists,
  );
}

function isBelow(folder: string, path: string): boolean {
  return path !== folder && isWithin(folder, path);
}

/** Adds the real path of each, so that a symbolic link and its target are both protected. */
function resolved(paths: string[]): string[] {
  return [...new Set(paths)].flatMap((
    path,
  ) => [...linksOn(path), join(realPath(dirname(path)), basename(path)), realPath(path)]);
}

/**
 * The first protected path that `scope` overlaps. `names` are protected outside the project too: the scope may not be
 * inside a folder with such a name, or directly contain one that is not `masked`.
 */
function overlap(scope: string, paths: string[], names: string[], masked: string[]): string | undefined {
  const real = realPath(scope);
  return paths.find((path) => isWithin(real, path) || isWithin(path, real)) ??
    names.filter((name) => !masked.includes(name)).map((name) => join(real, name)).find(exists) ??
    lineage(real).find((path) => names.includes(basename(path)));
}

/**
 * One binding for each distinct launch. A server's tools share their code, and checking thousands would take seconds.
 */
function withOwnCode({ value: { bindings } }: Manifest): Binding[] {
  const keyOf = (binding: Binding): string => {
    const { handler: { kind, command, args, cwd }, sandbox } = binding;
    return JSON.stringify([kind, command, args, cwd, sandbox.code_paths, layersOf(binding), remoteUrlOf(binding)]);
  };
  return [...new Map(bindings.values().map((binding) => [keyOf(binding), binding])).values()];
}
