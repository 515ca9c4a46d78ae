import type { Code } from "../../core/errors/codes.ts";
import type { Place } from "../../core/errors/diagnostic.ts";
import { nearest } from "../../core/errors/nearest.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { Profile, ProfileEntry } from "./profile.ts";
import { setCommand } from "./store.ts";

/** What a handle's source held when it was last looked at. */
export interface HandleLookup {
  entry: ProfileEntry;
  /** The store or dotenv file, as messages name it. */
  file?: string;
  isFileMissing?: boolean;
  /** Why its command gave no value. */
  failure?: string;
  value?: string;
}

/**
 * Returns the value of `handle` if it may be used at the instant `now`, and otherwise throws without calling `lookUp`.
 */
export function resolveHandle(profile: Profile, handle: string, lookUp: () => HandleLookup, now: number): string {
  const entry = profile.value.secrets.get(handle);
  const at = (...keys: string[]): Place => profile.placeOf(["secrets", handle, ...keys]);
  if (entry === undefined) {
    const near = nearest(handle, profile.value.secrets.keys());
    const help = `add "${handle}" under "secrets", with its source${near ? `; the profile has ${near}` : ""}`;
    throw refusal("SecretNotResolved", handle, "not_in_profile", `is not in ${profile.file}`, help, at());
  }
  const { status, expires_at } = entry;
  if (status === "revoked") {
    const help = 'replace the key, then set its status to "active"';
    throw refusal("SecretHandleRevoked", handle, "revoked", "is revoked", help, at("status"));
  }
  if (expires_at !== undefined && now >= expires_at) {
    const what = `expired at ${new Date(expires_at).toISOString()}`;
    const help = "replace the key, then move its expires_at";
    throw refusal("SecretHandleExpired", handle, "expired", what, help, at("expires_at"));
  }
  return usableValue(handle, lookUp(), at);
}

/** As `resolveHandle`, straight from the store at `file`, which holds `secrets`. */
export function storedValue(file: string, secrets: ReadonlyMap<string, string> | undefined, handle: string): string {
  const entry: ProfileEntry = { source: "touba_store", path: file, name: handle, status: "active" };
  return usableValue(handle, { entry, file, isFileMissing: !secrets, value: secrets?.get(handle) }, () => undefined);
}

export function noProfile(handle: string): never {
  const help = "name one with --secrets FILE, or for touba exec write touba.secrets.json beside the manifest; " +
    "in a project, touba prepare --mode write makes the one that secrets_profile names";
  throw refusal("SecretNotResolved", handle, "no_profile", "has no value: the run has no secrets profile", help);
}

function usableValue(handle: string, found: HandleLookup, place: () => Place | undefined): string {
  if (found.value && !found.value.includes("\0")) return found.value;
  if (!found.value && found.entry.source === "env" && found.entry.optional) return "";
  const [reason, cause] = whyUnresolved(found);
  const error = refusal(
    "SecretNotResolved",
    handle,
    reason,
    `has no value: ${cause}`,
    howToSupply(handle, found),
    place(),
  );
  error.facts.source = found.entry.source;
  throw error;
}

function whyUnresolved({ entry, file, isFileMissing, failure, value }: HandleLookup): [reason: string, cause: string] {
  if (failure) return ["command_failed", failure];
  const source = file ?? (entry.source === "command" ? "the output of its command" : "the environment");
  if (isFileMissing) return ["file_missing", `${source} does not exist`];
  if (value === undefined) return ["not_set", `it is not set in ${source}`];
  if (value === "") return ["empty", `it is empty in ${source}`];
  return ["invalid_value", `it holds a NUL character in ${source}, which no environment can carry`];
}

function howToSupply(handle: string, { entry, file }: HandleLookup): string {
  if (entry.source === "command") return "run the command by hand, in the profile's folder, to see what it says";
  // A `name` that differs from the handle may be the value itself, pasted in the wrong field, so it is not quoted.
  const name = entry.name === handle ? handle : "NAME";
  const which = entry.name === handle ? "" : `, where NAME is the "name" that the profile gives ${handle}`;
  if (entry.source === "touba_store") return `run: ${setCommand(name, file!)}${which}`;
  return entry.source === "env" ? `set the variable ${name} for Touba${which}` : `add ${name}=… to ${file}${which}`;
}

function refusal(code: Code, handle: string, reason: string, what: string, help: string, place?: Place): ToubaError {
  return new ToubaError(code, `the secret ${handle} ${what}`, {
    help,
    place,
    facts: { secret_handle: handle, reason },
  });
}
