import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { fencesOf } from "../../core/authority/grants/permissions.ts";
import type { Binding, Manifest } from "../../core/authority/manifest/manifest.ts";
import { absolutePath } from "../files/absolute_path.ts";
import { exists, isFile, isWithin, lineage, linkTarget, realPath } from "../files/paths.ts";
import { cacheFolder } from "./cache_folder.ts";
import { handlerEntry, manifestFolder } from "./handler_entry.ts";
import { HIDDEN_NAMES, READ_ONLY_NAMES } from "./masks.ts";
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
    this.#unreadable = resolved([...given.unreadable, ...this.#inProject(UNREADABLE_NAMES)]);
  }

  /** A protected path that reading `scope` would reach. `isMasked` says that the OS sandbox covers what it can. */
  againstReading(scope: string, isMasked = false): string | undefined {
    return overlap(scope, this.#unreadable, UNREADABLE_NAMES, isMasked ? HIDDEN_NAMES : []);
  }

  againstWriting(scope: string, isMasked = false): string | undefined {
    this.#unwritable ??= resolved([
      ...this.#given.unwritable,
      ...this.#inProject(UNWRITABLE_NAMES),
      ...[...this.#manifest.value.bindings.values()].flatMap((binding) => this.#codeOf(binding)),
      ...[absolutePath(this.#manifest.file), SDK_FOLDER, SUPERVISOR_FOLDER, OWN_DENO, cacheFolder()],
    ]);
    // A mask cannot keep a link from being replaced.
    const masked = isMasked ? READ_ONLY_NAMES.filter((name) => linkTarget(join(scope, name)) === undefined) : [];
    return this.againstReading(scope, isMasked) ?? overlap(scope, this.#unwritable, UNWRITABLE_NAMES, masked);
  }

  /** A handler's root. A file that has none, as beside the manifest, gets the roots of what it imports in the project. */
  codeAround(binding: Binding, entry: string): string[] {
    const project = manifestFolder(this.#manifest);
    const code = new Set([entry, this.handlerRoot(entry)]);
    // Deno's denial of an import names `code_paths`. In the OS sandbox the file would only seem to be missing.
    if (fencesOf(binding).includes("permissions")) return [...code];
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
    return [
      ...entry ? this.codeAround(binding, entry) : [],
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

/** A link is protected both where it sits and where it leads. */
function resolved(paths: string[]): string[] {
  return [...new Set(paths)].flatMap((path) => [join(realPath(dirname(path)), basename(path)), realPath(path)]);
}

/** `names` are protected in the project, and also wherever a scope is seen to enter one, or to hold one unmasked. */
function overlap(scope: string, paths: string[], names: string[], masked: string[]): string | undefined {
  const real = realPath(scope);
  return paths.find((path) => isWithin(real, path) || isWithin(path, real)) ??
    names.filter((name) => !masked.includes(name)).map((name) => join(real, name)).find(exists) ??
    lineage(real).find((path) => names.includes(basename(path)));
}
