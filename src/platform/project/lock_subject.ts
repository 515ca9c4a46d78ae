import { serializeAir } from "../../core/air/serialize.ts";
import { NO_PROGRAM } from "../../core/authority/servers/server_tools.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { loadManifest } from "./load_manifest.ts";
import { loadProgram } from "./load_program.ts";
import type { LockSubject } from "../lock/survey.ts";
import { type Project, readProject, type RunProfile, selectProfile } from "./project_file.ts";
import { refreshPlan } from "./run_plan.ts";

export interface LockChoice {
  project?: string;
  profile?: string;
  lock?: string;
  air?: string;
  manifest?: string;
  provider?: string;
}

/** Where the lock is: the file that was named, or else the project's. */
export function lockPath({ lock, project: folder = ".", profile }: LockChoice): string {
  if (lock !== undefined) return lock;
  const project = readProject(folder);
  const chosen = lockedProfile(project, profile);
  if (chosen.lock !== undefined) return chosen.lock;
  throw new ToubaError("SupplyChainLockRequired", `the profile ${chosen.name} has no lock`, {
    help: "give it a supply_chain_lock, or choose another with --profile",
    place: { file: project.file },
  });
}

/** Reads what a lock is about. A file that was named wins over the project's. */
export async function lockSubject(choice: LockChoice): Promise<LockSubject> {
  let { air, manifest, provider } = choice;
  if (choice.project !== undefined || manifest === undefined) {
    const project = readProject(choice.project ?? ".");
    const plan = await refreshPlan(project, lockedProfile(project, choice.profile));
    air ??= plan.program;
    manifest ??= project.manifest;
    provider ??= plan.provider;
  }
  const loaded = loadManifest(manifest);
  return {
    path: lockPath(choice),
    // A manifest of servers needs no program.
    air: air === undefined
      ? { file: manifest, text: serializeAir(NO_PROGRAM) }
      : { file: air, text: (await loadProgram(air)).text },
    manifest: loaded.manifest,
    manifestText: loaded.text,
    provider,
  };
}

function lockedProfile(project: Project, wanted: string | undefined): RunProfile {
  return selectProfile(project, wanted ?? project.profiles.find(({ lock }) => lock !== undefined)?.name);
}
