/** Masks for a client. They differ from a server's, because a client works on a whole repository. */

import { join } from "node:path";
import { remoteUrlOf } from "../../core/authority/grants/permissions.ts";
import type { Manifest } from "../../core/authority/manifest/manifest.ts";
import { exists, isFile, isWithin, realPath } from "../files/paths.ts";
import { canBeFrozen, gitTriggersIn, isHarmless, namedByGitSettings } from "./git_triggers.ts";
import { handlerEntry, manifestFolder } from "./handler_entry.ts";
import { type FolderListing, listFolders } from "./list_folders.ts";
import { CLIENT_NAMES, type MaskedScopes } from "./masks.ts";
import { SDK_FOLDER } from "./own_files.ts";
import { gitFoldersOf } from "./repository.ts";

/** Files whose contents a shell or a git hook runs later, outside the sandbox. */
const RUN_LATER = [
  ...[".envrc", ".pre-commit-config.yaml", ".githooks", "lefthook.yml", ".lefthook.yml", "lefthook-local.yml"],
  ...[".opencode", "opencode.jsonc", ".devcontainer"],
];

/** Settings that a client runs when it is started in that subfolder. An editor's other settings run nothing. */
const SUBFOLDER_SETTINGS = new Map<string, string[]>([
  ...[".mcp.json", ".claude", ".codex", ".gemini", ".opencode", "opencode.json", "opencode.jsonc"]
    .map((name): [string, string[]] => [name, [""]]),
  [".cursor", ["mcp.json", "hooks.json"]],
  [".vscode", ["mcp.json", "tasks.json"]],
]);
/** Packages come with such files, and nobody starts a client there. */
const IN_PACKAGE = /\/(node_modules|site-packages)(\/|$)/;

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
  // These need a placeholder file, because git fails on a folder there. Each text is what git assumes with no file.
  const reservedFiles = new Map([
    ...gitFolders.map((folder): [string, string] => [join(folder, "commondir"), ".\n"]),
    ...[...gitFolders.map((folder) => join(folder, "config.worktree")), ...settings.flatMap(({ included }) => included)]
      .filter(isWritable).map((path): [string, string] => [path, ""]),
  ]);

  const listing = listFolders(folders, scopes.hidden);
  const triggers = [...gitTriggersIn(listing), ...settingsBelow(folders, listing)];
  // A mask covers a link's target, and the link itself can still be replaced, so the targets are recorded.
  const targets = new Map(
    triggers.filter((path) => exists(path) && !path.endsWith("-todo")).map((path) => [path, realPath(path)]),
  );
  const readOnly = [...scopes.readOnly, ...inEach(RUN_LATER), ...reservedFolders, ...reservedFiles.keys()];
  return {
    ...scopes,
    open,
    readOnly: [...readOnly, ...triggers.filter(canBeFrozen)],
    reserved: [...scopes.reserved.filter((path) => !open.includes(path)), ...reservedFolders],
    reservedFiles,
    absent: [...readOnly, ...inEach(CLIENT_NAMES)].filter((path) => !open.includes(path)),
    leftBehind() {
      const now = listFolders(folders, scopes.hidden);
      return [...gitTriggersIn(now).filter((path) => !isHarmless(path, folders)), ...settingsBelow(folders, now)]
        .filter((path) => !readOnly.includes(path) && targets.get(path) !== realPath(path));
    },
  };
}

/** The clients' settings in the subfolders of `tops`. An empty folder is only the placeholder of a server's sandbox. */
function settingsBelow(tops: string[], listing: FolderListing): string[] {
  const isBelow = (folder: string): boolean =>
    !tops.includes(folder) && tops.some((top) => isWithin(top, folder) && !IN_PACKAGE.test(folder.slice(top.length)));
  return [...listing].flatMap(([folder, entries]) =>
    entries.filter(({ name }) => SUBFOLDER_SETTINGS.has(name) && isBelow(folder)).flatMap(({ name, isSymlink }) =>
      // A link may lead out of the project, where nothing is Touba's to rename.
      (isSymlink ? [""] : SUBFOLDER_SETTINGS.get(name)!).map((file) => join(folder, name, file))
    )
  ).filter((path) => exists(path) && listing.get(path)?.length !== 0);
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
