/** A client works on a whole repository, so its masks differ from a server's. */

import { join } from "node:path";
import { remoteUrlOf } from "../../core/authority/grants/permissions.ts";
import type { Manifest } from "../../core/authority/manifest/manifest.ts";
import { isFile, isWithin, realPath } from "../files/paths.ts";
import { canBeFrozen, gitTriggersIn, isHarmless, namedByGitSettings } from "./git_triggers.ts";
import { handlerEntry, manifestFolder } from "./handler_entry.ts";
import { CLIENT_NAMES, type MaskedScopes } from "./masks.ts";
import { SDK_FOLDER } from "./own_files.ts";
import { gitFoldersOf } from "./repository.ts";

/** A shell or a hook runs what these say. */
const RUN_LATER = [
  ...[".envrc", ".pre-commit-config.yaml", ".githooks", "lefthook.yml", ".lefthook.yml", "lefthook-local.yml"],
  ...[".opencode", "opencode.jsonc", ".devcontainer"],
];

export function clientMasks(manifest: Manifest, scopes: MaskedScopes, reserved: string[]): MaskedScopes {
  const folders = scopes.writable.map((path) => realPath(path));
  const inEach = (names: string[]): string[] => folders.flatMap((folder) => names.map((name) => join(folder, name)));
  const isWritable = (path: string): boolean => folders.some((folder) => folder !== path && isWithin(folder, path));
  const open = runsPackages(manifest) ? [] : inEach(["node_modules"]);

  const gitFolders = scopes.isGitWritable
    ? folders.flatMap((folder) => [join(folder, ".git"), ...gitFoldersOf(folder)]).filter((each) =>
      isFile(join(each, "HEAD"))
    )
    : [];
  const settings = folders.map(namedByGitSettings);
  const reservedFolders = [
    ...reserved.map((path) => realPath(path)),
    ...gitFolders.map((folder) => join(folder, "hooks")),
    ...settings.flatMap(({ hooks }) => hooks),
  ].filter(isWritable);
  // Git stops at a folder under one of these names. Each text says what git assumes when there is no file.
  const reservedFiles = new Map([
    ...gitFolders.map((folder): [string, string] => [join(folder, "commondir"), ".\n"]),
    ...[...gitFolders.map((folder) => join(folder, "config.worktree")), ...settings.flatMap(({ included }) => included)]
      .filter(isWritable).map((path): [string, string] => [path, ""]),
  ]);

  const triggers = gitTriggersIn(folders, scopes.hidden);
  const readOnly = [...scopes.readOnly, ...inEach(RUN_LATER), ...reservedFolders, ...reservedFiles.keys()];
  return {
    ...scopes,
    open,
    readOnly: [...readOnly, ...triggers.filter(canBeFrozen)],
    reserved: [...scopes.reserved.filter((path) => !open.includes(path)), ...reservedFolders],
    reservedFiles,
    absent: [...readOnly, ...inEach(CLIENT_NAMES)].filter((path) => !open.includes(path)),
    leftBehind() {
      const kept = new Set([...triggers.filter((path) => !path.endsWith("-todo")), ...readOnly]);
      return gitTriggersIn(folders, scopes.hidden).filter((path) => !kept.has(path) && !isHarmless(path, folders));
    },
  };
}

/** Whether Touba, or a process that it gives secrets or no sandbox, may load code from the project's packages. */
function runsPackages(manifest: Manifest): boolean {
  const project = realPath(manifestFolder(manifest));
  return isWithin(join(project, "node_modules"), realPath(SDK_FOLDER)) ||
    manifest.value.bindings.values().some((binding) => {
      const entry = remoteUrlOf(binding) ? undefined : handlerEntry(manifest, binding)?.path;
      return entry !== undefined && isWithin(project, realPath(entry)) && !entry.endsWith(".py");
    });
}
