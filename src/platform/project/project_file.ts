import { basename, dirname, join, resolve } from "node:path";
import * as v from "valibot";
import { nearest } from "../../core/errors/nearest.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { readTextIfPresent } from "../files/read_text.ts";
import { realPath } from "../files/paths.ts";
import { parseJsonc } from "../../core/json/jsonc.ts";
import { filePath } from "../../core/json/file_path.ts";
import { checkShape, dictionary, nonEmptyText, object, oneOf, schemaKey } from "../../core/json/shape.ts";
import { beside } from "../files/relative_paths.ts";

export const PROJECT_VERSION = "touba-project-v1";
export const PROJECT_FILE = "touba.project.json";
export const DEFAULT_LOCK_FILE = "touba.lock.json";
/** The entry that `init` names in a new project. */
export const STARTER_ENTRY = "strategy:main/Main";
export const HANDLER_COMMANDS = ["deno", "node", "python"] as const;
export type HandlerCommand = (typeof HANDLER_COMMANDS)[number];

/** A profile's name is used as a folder's name. */
export const profileName = v.pipe(v.string(), v.regex(/^[a-z][a-z0-9_-]{0,63}$/, 'a lower-case name such as "dev"'));

export const projectSchema = object({
  ...schemaKey,
  project_version: oneOf([PROJECT_VERSION]),
  entry: v.pipe(filePath, v.regex(/\.[tT][bB]$/, 'the path of a .tb file, such as "src/main.tb"')),
  entry_ref: v.optional(nonEmptyText),
  handler_command: v.optional(oneOf(HANDLER_COMMANDS), "deno"),
  default_profile: v.optional(profileName),
  run_profiles: dictionary(
    profileName,
    object({
      secrets_profile: v.optional(filePath),
      agent_decision_provider: v.optional(filePath),
      supply_chain_lock: v.optional(filePath),
      require_supply_chain_lock: v.optional(v.boolean(), false),
      hardened: v.optional(v.boolean(), false),
    }),
  ),
});

/** One way to run a project. Its paths, like the project's, are usable from the current folder. */
export interface RunProfile {
  name: string;
  secrets: string;
  provider: string | undefined;
  lock: string | undefined;
  requireLock: boolean;
  hardened: boolean;
}

export interface Project {
  root: string;
  file: string;
  /** The project file's `$schema`. */
  schema: string | undefined;
  source: string;
  entry: string | undefined;
  manifest: string;
  handlerCommand: HandlerCommand;
  defaultProfile: string | undefined;
  profiles: RunProfile[];
}

/** Reads the project in a folder. The path of its project file will do as well. */
export function readProject(path: string): Project {
  const folder = basename(path) === PROJECT_FILE ? dirname(path) : path;
  // Through a link, a path such as `../handlers` would lead beside the link and not beside the project.
  const real = realPath(resolve(folder));
  const file = join(real === resolve(folder) ? folder : real, PROJECT_FILE);
  const text = readTextIfPresent(file);
  if (text === undefined) {
    throw new ToubaError("ProjectNotFound", `${file} does not exist`, {
      help: "name the project's folder with --project, or start one with: touba init",
    });
  }
  const code = "InvalidProjectFile";
  const { value, placeOf } = checkShape(parseJsonc(text, { file, code }), projectSchema, code);
  if (value.default_profile !== undefined && !value.run_profiles.has(value.default_profile)) {
    throw new ToubaError(code, "default_profile is not one of run_profiles", {
      help: "name one of them, or add it there",
      place: placeOf(["default_profile"]),
    });
  }
  const profiles = [...value.run_profiles].map(([name, profile]): RunProfile => {
    const lock = profile.supply_chain_lock ?? (profile.require_supply_chain_lock ? DEFAULT_LOCK_FILE : undefined);
    return {
      name,
      secrets: beside(file, profile.secrets_profile ?? `touba.secrets.${name}.json`),
      provider: profile.agent_decision_provider && beside(file, profile.agent_decision_provider),
      lock: lock && beside(file, lock),
      requireLock: profile.require_supply_chain_lock,
      hardened: profile.hardened,
    };
  });
  return {
    root: dirname(file),
    file,
    schema: value.$schema,
    source: beside(file, value.entry),
    entry: value.entry_ref,
    manifest: beside(file, "touba.manifest.json"),
    handlerCommand: value.handler_command,
    defaultProfile: value.default_profile,
    profiles,
  };
}

export function selectProfile(project: Project, wanted = project.defaultProfile): RunProfile {
  const profile = project.profiles.find(({ name }) => name === wanted);
  if (profile) return profile;
  const names = project.profiles.map(({ name }) => name);
  const choose = names.length > 0 ? `pass --profile with one of ${names.join(", ")}` : "add one under run_profiles";
  const near = wanted && nearest(wanted, names);
  const problem = wanted === undefined ? "has no default_profile" : "has no profile of that name";
  throw new ToubaError("RunProfileNotFound", `the project ${problem}`, {
    help: near ? `did you mean ${near}?` : choose,
    place: { file: project.file },
  });
}
