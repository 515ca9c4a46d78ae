import type { Code } from "../../core/errors/codes.ts";
import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import { isFile } from "../files/paths.ts";
import { beside } from "../files/relative_paths.ts";
import type { FileEntry, LockContents, LockedCode } from "./lock_file.ts";
import { ownerName } from "./locked_bindings.ts";

const RELOCK =
  "if the change is wanted, review it, then run touba supply-chain generate and touba supply-chain approve";

/** One locked file, with the error code under which a change to it is refused. */
export interface LockedPath {
  path: string;
  digest: string;
  code: Code;
}

/** Every file behind a handler or a provider, by its path in the lock. */
export function lockedPathsOf({ path, digest, sdk, handler_package: pack }: LockedCode): Map<string, LockedPath> {
  const groups: [Code, FileEntry[] | undefined][] = [
    ["HandlerPackageChanged", pack?.files],
    ["DependencyArtifactChanged", pack?.dependency_artifacts],
    ["SdkChanged", sdk?.files],
    ["HandlerChanged", path && digest ? [{ path, digest }] : []],
  ];
  const paths = groups.flatMap(([code, files = []]) =>
    files.map((file) => ({ ...file, digest: file.digest.value, code }))
  );
  return new Map(paths.map((each) => [each.path, each]));
}

/** The refusal for a locked file that has changed or is gone. `lockPath` is the lock as the user named it. */
export function fileDrift(lockPath: string, { path, code }: LockedPath, exists: boolean): Diagnostic {
  const file = beside(lockPath, path);
  if (exists) return drift(code, `${file} has changed since it was locked`, file);
  const help = code === "SdkChanged" ? "run: touba sdk install" : `restore it; or else, ${RELOCK}`;
  return {
    ...drift(code === "HandlerChanged" ? "HandlerMissing" : code, `${file} is locked and is missing`, file),
    help,
  };
}

/** Every way in which `now` differs from `locked`. `named` is how the user named the files. */
export function findDrift(
  named: { lock: string; air: string; manifest: string },
  locked: LockContents,
  now: LockContents,
): Diagnostic[] {
  const drifts: Diagnostic[] = [];
  if (now.air.digest.value !== locked.air.digest.value) {
    drifts.push(drift("AirChanged", `${named.air} is not the program that was locked`, named.air));
  }
  const isSameManifest = now.manifest.digest.value === locked.manifest.digest.value;
  if (!isSameManifest) {
    drifts.push(drift("ManifestChanged", `${named.manifest} has changed since it was locked`, named.manifest));
  }
  if (now.pins && now.pins.digest.value !== locked.pins?.digest.value) {
    const file = beside(named.lock, now.pins.path);
    drifts.push(drift("ManifestChanged", `${file} does not hold the pins that were locked`, file));
  }
  const entries = new Map(locked.handlers.map((handler) => [handler.tool_ref, handler]));
  for (const handler of now.handlers) {
    const entry = entries.get(handler.tool_ref);
    const owner = ownerName(handler.tool_ref);
    drifts.push(...codeDrift(named.lock, owner, entry, handler));
    // The manifest's digest already covers the command. This checks the lock's copy, which is what a reviewer reads.
    if (isSameManifest && entry && commandLine(entry) !== commandLine(handler)) {
      drifts.push(drift("HandlerChanged", `${named.lock} shows another command for ${owner}`, named.lock));
    }
  }
  if (now.provider) drifts.push(...codeDrift(named.lock, "the decision provider", locked.provider, now.provider));
  // A file that several handlers share is reported once.
  return [...new Map(drifts.map((each) => [each.message, each])).values()];
}

function codeDrift(
  lockPath: string,
  owner: string,
  locked: LockedCode | null | undefined,
  now: LockedCode,
): Diagnostic[] {
  if (!locked) return [drift("HandlerLockEntryMissing", `${lockPath} has no entry for ${owner}`, lockPath)];
  const shown = (path: string): string => beside(lockPath, path);
  if (locked.path !== null && locked.path !== now.path && !isFile(shown(locked.path))) {
    return [fileDrift(lockPath, { path: locked.path, digest: "", code: "HandlerChanged" }, false)];
  }
  if (locked.path !== now.path) {
    const [was, is] = [locked, now].map(({ path }) => path === null ? "no local file" : shown(path));
    return [drift("HandlerChanged", `${owner} was locked as ${was}, and is now ${is}`, lockPath)];
  }

  const [before, after] = [lockedPathsOf(locked), lockedPathsOf(now)];
  const drifts: Diagnostic[] = [];
  for (const each of before.values()) {
    const digest = after.get(each.path)?.digest;
    if (digest === undefined ? !isFile(shown(each.path)) : digest !== each.digest) {
      drifts.push(fileDrift(lockPath, each, digest !== undefined));
    }
  }
  for (const { path, code } of after.values()) {
    if (!before.has(path)) drifts.push(drift(code, `${shown(path)} is in use and is not locked`, shown(path)));
  }
  if (drifts.length > 0) return drifts;

  if (installedDigest(locked.sdk) !== installedDigest(now.sdk)) {
    const isGone = locked.sdk?.files.length && !now.sdk?.files.length;
    const changed = drift(
      "SdkChanged",
      `@touba/sdk is ${isGone ? "not installed" : "not the one that was locked"}`,
      lockPath,
    );
    const help = isGone ? "run: touba sdk install" : RELOCK;
    return [{ ...changed, help }];
  }
  const [was, is] = [locked, now].map(({ handler_package: pack }) => JSON.stringify([pack?.name, pack?.version]));
  if (was !== is || before.size !== after.size) {
    drifts.push(drift("HandlerPackageChanged", `the package of ${owner} is not the one that was locked`, lockPath));
  }
  return drifts;
}

/** An entry with no files stands for the SDK inside the executable, which is trusted like the rest of Touba. */
function installedDigest(sdk: LockedCode["sdk"]): string | undefined {
  return sdk?.files.length ? sdk.digest.value : undefined;
}

function commandLine({ command, args }: LockContents["handlers"][number]): string {
  return JSON.stringify([command, ...args]);
}

function drift(code: Code, message: string, file: string): Diagnostic {
  return { severity: "error", code, message, help: RELOCK, place: { file } };
}
