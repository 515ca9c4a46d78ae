import { dirname, resolve } from "node:path";
import type { Ref } from "../../core/air/model.ts";
import type { PinnedManifest } from "../../core/authority/servers/bind_servers.ts";
import { sha256 } from "../../core/digest.ts";
import { canonicalDigest } from "../../core/json/canonical_digest.ts";
import { isWithin } from "../files/paths.ts";
import { portablePath } from "../files/relative_paths.ts";
import { loadedDigest } from "../files/file_digest.ts";
import { findHandlerCode, findProviderCode, type FoundCode } from "./find_code.ts";
import { canonical } from "./folders.ts";
import { HashedFiles } from "./hashed_files.ts";
import { lockedBindings } from "./locked_bindings.ts";
import { asDigest, type FileEntry, LOCK_VERSION, type LockContents, type LockedCode } from "./lock_file.ts";

/** What a lock at `path` is about. */
export interface LockSubject {
  path: string;
  air: { file: string; text: string };
  manifest: PinnedManifest;
  manifestText: string;
  provider?: string;
}

export interface Survey {
  /** What a lock made now would say. Files that do not exist are left out. */
  contents: LockContents;
  found: Map<Ref | "provider", FoundCode | undefined>;
  hashed: HashedFiles;
}

const NO_CODE: LockedCode = { path: null, digest: null, sdk: null, handler_package: null };

/**
 * Finds and hashes all the code to lock. Generating and checking both use this, so a newly imported file is drift too.
 */
export async function survey({ path, air, manifest, manifestText, provider }: LockSubject): Promise<Survey> {
  const lockFile = canonical(path);
  const lockFolder = dirname(lockFile);
  const base = dirname(canonical(manifest.file));
  const inLock = (file: string, code?: FoundCode): string =>
    code?.isAbsolute && !isWithin(base, file) ? file : portablePath(lockFolder, file);
  const hashed = new HashedFiles();
  const found: Survey["found"] = new Map();

  async function lockFiles(files: string[], code: FoundCode): Promise<FileEntry[]> {
    const entries: FileEntry[] = [];
    // A listed folder may hold the lock, which cannot hold its own digest.
    for (const file of files.filter((each) => each !== lockFile).sort()) {
      const digest = await hashed.digestOf(file);
      if (digest !== undefined) entries.push({ path: inLock(file, code), digest: asDigest(digest) });
    }
    return entries;
  }

  async function lockSdk(code: FoundCode): Promise<LockedCode["sdk"]> {
    if (code.sdk === undefined) return null;
    const files = await lockFiles(code.sdk, code);
    return { digest: asDigest(await sha256(files.map(({ digest }) => digest.value).join())), files };
  }

  async function lockCode(owner: Ref, code: FoundCode | undefined): Promise<LockedCode> {
    found.set(owner, code);
    const [entry] = code ? await lockFiles([code.entry], code) : [];
    if (!code || !entry) return NO_CODE;
    return {
      ...entry,
      sdk: await lockSdk(code),
      handler_package: {
        name: code.name,
        version: code.version,
        package_root: inLock(code.root, code),
        entrypoint: portablePath(code.root, code.entry),
        files: await lockFiles(code.files, code),
        dependency_artifacts: await lockFiles(code.artifacts, code),
      },
    };
  }

  const lockLoaded = async (file: string, text: string): Promise<FileEntry> => ({
    path: inLock(canonical(file)),
    digest: asDigest(await loadedDigest(file, text)),
  });

  const handlers: LockContents["handlers"] = [];
  for (const [tool_ref, binding] of lockedBindings(manifest)) {
    const { command, args, cwd = "." } = binding.handler;
    const code = await lockCode(tool_ref, await findHandlerCode(manifest, binding));
    handlers.push({ tool_ref, command, args, cwd: inLock(resolve(base, cwd)), ...code });
  }
  const contents: LockContents = {
    lock_schema_version: LOCK_VERSION,
    air: await lockLoaded(air.file, air.text),
    manifest: await lockLoaded(manifest.file, manifestText),
    pins: manifest.pins && {
      path: inLock(resolve(base, "touba.pins.json")),
      digest: asDigest(await canonicalDigest(Object.fromEntries(manifest.pins))),
    },
    handlers,
    provider: provider ? await lockCode("provider", await findProviderCode(base, canonical(provider))) : null,
  };
  return { contents, found, hashed };
}
