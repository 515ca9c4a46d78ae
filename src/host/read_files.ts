/** Reads and checks the program, the manifest and the lock. */

import { checkAir } from "../core/air/load_air.ts";
import type { Air } from "../core/air/model.ts";
import { Program } from "../core/air/program.ts";
import { serializeAir } from "../core/air/serialize.ts";
import { maskError } from "../core/authority/leaks/leaks.ts";
import type { Manifest } from "../core/authority/manifest/manifest.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import type { Lock } from "../platform/lock/open_lock.ts";
import { loadManifest } from "../platform/project/load_manifest.ts";
import { type LoadedProgram, loadProgram } from "../platform/project/load_program.ts";
import { withPatterns } from "../platform/project/with_patterns.ts";
import { openSecrets } from "../platform/secrets/open_secrets.ts";
import { type Files, wrongOptions } from "./choose_files.ts";

export interface ReadManifest {
  manifest: Manifest;
  text: string;
  /** A program with the tools of this manifest's servers. */
  programOf(air: Air): Program;
}

export async function readManifest(file: string, profile: string | undefined): Promise<ReadManifest> {
  try {
    const { manifest: parsed, text } = loadManifest(file);
    const manifest = await withPatterns(parsed);
    const tools = hasServers(manifest) ? await import("../core/authority/servers/server_tools.ts") : undefined;
    return { manifest, text, programOf: (air) => new Program(tools?.withServerTools(air, manifest) ?? air) };
  } catch (thrown) {
    // A message may quote a key of the manifest, and a secret could have been pasted there.
    throw thrown instanceof ToubaError ? maskError(openSecrets(profile).current().guard, thrown) : thrown;
  }
}

export function hasServers(manifest: Manifest): boolean {
  return manifest.value.servers.size > 0;
}

/** The empty program that stands behind a manifest whose servers are served alone. */
export async function noProgram(manifest: Manifest | undefined): Promise<Air> {
  if (manifest && (hasServers(manifest) || manifest.value.clients.size > 0)) {
    return (await import("../core/authority/servers/server_tools.ts")).NO_PROGRAM;
  }
  throw wrongOptions("there is no program to run", "name a program, a project, a run plan, or a manifest with servers");
}

export async function readProgram(program: string | Air, lock?: string, kept?: Air): Promise<LoadedProgram> {
  if (typeof program !== "string") {
    const air = checkAir(program);
    return { air, text: serializeAir(air), files: [] };
  }
  try {
    return await loadProgram(program);
  } catch (thrown) {
    // A lock covers today's program with the rest, and cannot be checked without it.
    if (!kept || lock !== undefined || !(thrown instanceof ToubaError)) throw thrown;
    return { air: kept, text: serializeAir(kept), files: [program] };
  }
}

export async function checkLock(
  { lock, requireLock, program }: Files,
  { text }: LoadedProgram,
  read: ReadManifest | undefined,
  provider: string | undefined,
): Promise<Lock | undefined> {
  if (lock === undefined && !requireLock) return undefined;
  if (lock === undefined) {
    throw new ToubaError("SupplyChainLockRequired", "this run requires a supply-chain lock, and has none", {
      help: "name it with --supply-chain-lock; touba supply-chain generate writes one",
    });
  }
  if (!read) throw wrongOptions("a lock pins a manifest, and the run has none", "name it with --manifest");
  const { openLock } = await import("../platform/lock/open_lock.ts");
  const air = { file: typeof program === "string" ? program : "the AIR", text };
  return await openLock({
    path: lock,
    strict: requireLock,
    air,
    manifest: read.manifest,
    manifestText: read.text,
    provider,
  });
}
