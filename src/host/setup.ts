import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import { absolutePath } from "../platform/files/absolute_path.ts";

export const DEFAULT_STATE = join(".touba", "state", "runs.sqlite");

/** The files that a run works from. Nothing is found by convention: each is named here, or by a run plan. */
export interface Setup {
  /** An AIR or a `.tb` file. */
  program?: string;
  manifest?: string;
  secrets?: string;
  /** A server's identities, which say whether whoever started a run may still call tools. */
  identities?: string;
  supplyChainLock?: string;
  requireSupplyChainLock?: boolean;
  /** A module that exports `decideAgentCapability`. */
  provider?: string;
  providerTimeoutMs?: number;
  /** A project's folder. Its run plan names the files above. */
  project?: string;
  profile?: string;
  runPlan?: string;
}

const PATHS = [
  "program",
  "manifest",
  "secrets",
  "identities",
  "supplyChainLock",
  "provider",
  "project",
  "runPlan",
] as const;

/** A setup as the journal keeps it. Paths inside the journal's own project are relative, so it may be moved whole. */
export function storeSetup(setup: Setup, state: string): Record<string, unknown> {
  const root = projectOf(state);
  return mapPaths(setup, (path) => {
    const inside = root === undefined ? ".." : relative(root, absolutePath(path));
    return inside.startsWith("..") || isAbsolute(inside) ? absolutePath(path) : inside || ".";
  });
}

export function restoreSetup(stored: Record<string, unknown>, state: string): Setup {
  return mapPaths(stored, (path) => relative(".", resolve(projectOf(state) ?? dirname(state), path)) || ".");
}

function projectOf(state: string): string | undefined {
  const path = absolutePath(state);
  return path.endsWith(DEFAULT_STATE) ? path.slice(0, -DEFAULT_STATE.length) : undefined;
}

function mapPaths(setup: Setup, convert: (path: string) => string): Record<string, unknown> {
  const paths = PATHS.flatMap((key) => setup[key] === undefined ? [] : [[key, convert(setup[key])]]);
  const { requireSupplyChainLock, providerTimeoutMs, profile } = setup;
  return { ...Object.fromEntries(paths), requireSupplyChainLock, providerTimeoutMs, profile };
}
