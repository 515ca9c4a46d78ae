/** Which files a host is opened on. */

import type { DecisionProvider } from "../../sdk/wire.ts";
import type { Air } from "../core/air/model.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import type { ResolvedPlan } from "../platform/project/run_plan.ts";
import type { HostOptions } from "./open_host.ts";

export interface Files extends Pick<ResolvedPlan, "manifest" | "secrets" | "lock" | "requireLock"> {
  program?: string | Air;
  provider?: string | DecisionProvider;
}

export async function resolvePlan({ project, profile, runPlan }: HostOptions): Promise<ResolvedPlan | undefined> {
  if (project === undefined && runPlan === undefined) {
    if (profile === undefined) return undefined;
    throw wrongOptions("a profile belongs to a project", "name the project's folder with --project");
  }
  return await (await import("../platform/project/run_plan.ts")).resolveRunPlan({ project, profile, runPlan });
}

/** A plan names the reviewed files, so options may add files but may not replace its program or manifest. */
export function chooseFiles(options: HostOptions, plan: ResolvedPlan | undefined): Files {
  if (plan && (options.program !== undefined || options.manifest !== undefined)) {
    throw wrongOptions("a run plan already names the program and the manifest", "give either, and not both");
  }
  if (plan?.requireLock && options.supplyChainLock !== undefined) {
    throw wrongOptions("this profile requires its own lock", "leave out --supply-chain-lock");
  }
  return {
    program: plan?.program ?? options.program ?? options.keptProgram,
    manifest: plan?.manifest ?? options.manifest,
    secrets: options.secrets ?? plan?.secrets,
    lock: options.supplyChainLock ?? plan?.lock,
    requireLock: Boolean(plan?.requireLock || options.requireSupplyChainLock),
    provider: options.provider ?? plan?.provider,
  };
}

export function wrongOptions(message: string, help: string): ToubaError {
  return new ToubaError("InvalidRunOptions", message, { help });
}
