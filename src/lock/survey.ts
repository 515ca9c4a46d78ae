import { dirname, resolve } from "node:path";
import type { Ref } from "../air/model.ts";
import type { Manifest } from "../authority/manifest.ts";
import { spellFrom } from "../project/paths.ts";
import { embeddedSdkDigest } from "./embedded_sdk.ts";
import { loadedDigest } from "./file_digest.ts";
import { findHandlerCode, findProviderCode, type FoundCode } from "./find_code.ts";
import { canonical } from "./folders.ts";
import { HashedFiles } from "./hashed_files.ts";
import { asDigest, LOCK_VERSION, type LockContents, type LockedCode, type PinnedFile } from "./lock_file.ts";
import { sha256 } from "../digest.ts";

/** What a lock at `path` is about. */
export interface LockSubject {
  path: string;
  air: { file: string; text: string };
  manifest: Manifest;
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

/** Making a lock and checking one both start here, so a file that newly joins an import graph is a drift too. */
export async function survey({ path, air, manifest, manifestText, provider }: LockSubject): Promise<Survey> {
  const lockFolder = dirname(canonical(path));
  const base = dirname(canonical(manifest.file));
  const spell = (file: string): string => spellFrom(lockFolder, file);
  const hashed = new HashedFiles();
  const found: Survey["found"] = new Map();

  async function pin(files: string[]): Promise<PinnedFile[]> {
    const pinned: PinnedFile[] = [];
    for (const file of [...files].sort()) {
      const digest = await hashed.digestOf(file);
      if (digest !== undefined) pinned.push({ path: spell(file), digest: asDigest(digest) });
    }
    return pinned;
  }

  async function pinSdk(sdk: NonNullable<FoundCode["sdk"]>): Promise<LockedCode["sdk"]> {
    if (sdk === "embedded") return { digest: asDigest(await embeddedSdkDigest()), files: [] };
    const files = await pin(sdk);
    return { digest: asDigest(await sha256(files.map(({ digest }) => digest.value).join())), files };
  }

  async function pinCode(owner: Ref, code: FoundCode | undefined): Promise<LockedCode> {
    found.set(owner, code);
    const [entry] = await pin(code ? [code.entry] : []);
    if (!code || !entry) return NO_CODE;
    return {
      ...entry,
      sdk: code.sdk ? await pinSdk(code.sdk) : null,
      handler_package: {
        name: code.name,
        version: code.version,
        package_root: spell(code.root),
        entrypoint: spellFrom(code.root, code.entry),
        files: await pin(code.files),
        dependency_artifacts: await pin(code.artifacts),
      },
    };
  }

  const pinLoaded = async (file: string, text: string): Promise<PinnedFile> => ({
    path: spell(canonical(file)),
    digest: asDigest(await loadedDigest(file, text)),
  });

  const handlers: LockContents["handlers"] = [];
  for (const [tool_ref, binding] of manifest.value.bindings) {
    const { command, args, cwd = "." } = binding.handler;
    const code = await pinCode(tool_ref, await findHandlerCode(base, binding));
    handlers.push({ tool_ref, command, args, cwd: spell(resolve(base, cwd)), ...code });
  }
  const contents: LockContents = {
    lock_schema_version: LOCK_VERSION,
    air: await pinLoaded(air.file, air.text),
    manifest: await pinLoaded(manifest.file, manifestText),
    handlers,
    provider: provider ? await pinCode("provider", await findProviderCode(base, canonical(provider))) : null,
  };
  return { contents, found, hashed };
}
