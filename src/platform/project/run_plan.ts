import { ToubaError } from "../../core/errors/touba_error.ts";
import { readTextIfPresent } from "../files/read_text.ts";
import { beside } from "../files/relative_paths.ts";
import { prettyJson, replaceFile } from "../files/write_file.ts";
import { buildPaths, builtFiles, freshBuild, planOf } from "./build.ts";
import { type PlanFile, readPlanFile } from "./plan_file.ts";
import { type Project, readProject, type RunProfile, selectProfile } from "./project_file.ts";

/** A run plan whose paths are usable from the current folder. */
export interface ResolvedPlan {
  profile: string;
  entry?: string;
  /** The AIR, or the source itself in a folder where no AIR can be written. */
  program: string;
  manifest?: string;
  secrets?: string;
  lock?: string;
  requireLock: boolean;
  hardened: boolean;
  provider?: string;
  root: string;
  /** What no handler may write: sources, the project file, profiles, locks and the plan. Some may not exist. */
  protectedFiles: string[];
}

export interface PlanChoice {
  project?: string;
  profile?: string;
  runPlan?: string;
}

/** A plan file is taken as it is. A project's derived files are first rebuilt where they are missing or stale. */
export async function resolveRunPlan({ project: folder = ".", profile, runPlan }: PlanChoice): Promise<ResolvedPlan> {
  if (runPlan === undefined) {
    const project = readProject(folder);
    return await refreshPlan(project, selectProfile(project, profile));
  }
  const plan = readPlanFile(runPlan);
  if (profile === undefined || profile === plan.profile) return resolvePlan(runPlan, plan);
  throw new ToubaError("RunProfileNotFound", `${runPlan} is a plan for ${plan.profile}, and --profile names another`, {
    help: "drop --profile, or pass that profile's own plan",
  });
}

export async function refreshPlan(project: Project, profile: RunProfile): Promise<ResolvedPlan> {
  const paths = buildPaths(project, profile);
  const fresh = await freshBuild(paths);
  const compiled = fresh ? undefined : (await import("./compile_project.ts")).compileProject(project);
  const plan = planOf(project, profile, fresh ?? compiled!);
  const stale = compiled ? await builtFiles(paths, compiled) : new Map<string, string>();
  const resolved = resolvePlan(paths.plan, plan);
  try {
    if (compiled || readTextIfPresent(paths.plan) !== prettyJson(plan)) stale.set(paths.plan, prettyJson(plan));
    for (const [path, text] of stale) replaceFile(path, text);
    return resolved;
  } catch {
    // Derived files only save time, so a read-only checkout does without them.
    return fresh ? resolved : { ...resolved, program: project.source };
  }
}

function resolvePlan(file: string, plan: PlanFile): ResolvedPlan {
  const optional = (path: string | null): string | undefined => path === null ? undefined : beside(file, path);
  return {
    profile: plan.profile,
    entry: plan.entry_ref ?? undefined,
    program: beside(file, plan.air),
    manifest: optional(plan.manifest),
    secrets: optional(plan.secrets_profile),
    lock: optional(plan.supply_chain_lock),
    requireLock: plan.require_supply_chain_lock ?? plan.supply_chain_lock !== null,
    hardened: plan.hardened,
    provider: optional(plan.agent_decision_provider),
    root: beside(file, plan.project_root),
    protectedFiles: [file, ...plan.protected_files.map((path) => beside(file, path))],
  };
}
