import * as v from "valibot";
import { dirname, join } from "node:path";
import type { Air } from "../../core/air/model.ts";
import { sha256 } from "../../core/digest.ts";
import { VERSION } from "../../core/version.ts";
import { fileDigest } from "../files/file_digest.ts";
import { infoOf, isFile } from "../files/paths.ts";
import { readJson } from "../files/read_json.ts";
import { beside, portablePath } from "../files/relative_paths.ts";
import { prettyJson } from "../files/write_file.ts";
import { PLAN_VERSION, type PlanFile } from "./plan_file.ts";
import type { Project, RunProfile } from "./project_file.ts";

const STAMP_VERSION = "touba-build-v1";

/** What an AIR was built from, so that a run can tell that it is fresh without loading the compiler. */
const stampFile = v.object({
  build_version: v.literal(STAMP_VERSION),
  touba_version: v.literal(VERSION),
  entry_ref: v.nullable(v.string()),
  air_digest: v.string(),
  sources: v.array(v.object({ path: v.string(), digest: v.nullable(v.string()) })),
});

/** What a plan needs to know of the compiled program. */
export interface Built {
  /** A project of tools alone has none. */
  entry: string | undefined;
  /** The project file and every source. */
  sources: string[];
}

export interface CompiledProject extends Built {
  air: Air;
  airText: string;
  /** When the sources began to be read. */
  startedAt: Date;
}

export interface BuildPaths {
  air: string;
  plan: string;
  stamp: string;
}

export function buildPaths({ root }: Project, { name }: RunProfile): BuildPaths {
  const folder = join(root, ".touba", "build", name);
  return {
    air: join(folder, "program.air.json"),
    plan: join(folder, "touba.run-plan.json"),
    stamp: join(folder, "touba.build.json"),
  };
}

/** The build on disk, unless a source or the AIR itself has changed since, or it is missing or damaged. */
export async function freshBuild(paths: BuildPaths): Promise<Built | undefined> {
  let stamp: v.InferOutput<typeof stampFile>;
  try {
    stamp = readJson(paths.stamp, stampFile, "InvalidRunPlan").value;
  } catch {
    return undefined;
  }
  const sources = stamp.sources.map(({ path }) => beside(paths.stamp, path));
  const recorded = [stamp.air_digest, ...stamp.sources.map(({ digest }) => digest)];
  const found = await Promise.all([paths.air, ...sources].map(fileDigest));
  return found.every((digest, index) => digest === recorded[index])
    ? { entry: stamp.entry_ref ?? undefined, sources }
    : undefined;
}

/** The text of the AIR and of its stamp, by path. */
export async function builtFiles(paths: BuildPaths, compiled: CompiledProject): Promise<Map<string, string>> {
  const sources = compiled.sources.map(async (path) => {
    const digest = await fileDigest(path) ?? null;
    // A source saved during the compilation may not be the one in the AIR, so the next run compiles again.
    const wasSaved = (infoOf(path)?.mtime ?? compiled.startedAt) > compiled.startedAt;
    return { path: portablePath(dirname(paths.stamp), path), digest: wasSaved ? null : digest };
  });
  const stamp: v.InferOutput<typeof stampFile> = {
    build_version: STAMP_VERSION,
    touba_version: VERSION,
    entry_ref: compiled.entry ?? null,
    air_digest: await sha256(compiled.airText),
    sources: await Promise.all(sources),
  };
  return new Map([[paths.air, compiled.airText], [paths.stamp, prettyJson(stamp)]]);
}

/** A manifest or a secrets profile that does not exist is left out: a program that needs one is refused for it. */
export function planOf(project: Project, profile: RunProfile, built: Built, exists = isFile): PlanFile {
  const paths = buildPaths(project, profile);
  const fromPlan = (path: string): string => portablePath(dirname(paths.plan), path);
  const ofProfiles = project.profiles.flatMap(({ secrets, lock }) => lock ? [secrets, lock] : [secrets]);
  return {
    run_plan_schema_version: PLAN_VERSION,
    profile: profile.name,
    entry_ref: built.entry ?? null,
    air: fromPlan(paths.air),
    manifest: exists(project.manifest) ? fromPlan(project.manifest) : null,
    secrets_profile: exists(profile.secrets) ? fromPlan(profile.secrets) : null,
    supply_chain_lock: profile.lock ? fromPlan(profile.lock) : null,
    require_supply_chain_lock: profile.requireLock,
    hardened: profile.hardened,
    agent_decision_provider: profile.provider ? fromPlan(profile.provider) : null,
    project_root: fromPlan(project.root),
    protected_files: [...new Set([...built.sources, ...ofProfiles].map(fromPlan))],
  };
}
