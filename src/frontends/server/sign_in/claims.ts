import { ToubaError } from "../../../core/errors/touba_error.ts";
import { isObject } from "../../../core/json/is_object.ts";
import type { Oidc } from "../../../host/identities_file.ts";
import { credentialOf } from "../../../host/signed_on.ts";

export type Claims = Record<string, unknown>;

export const CLOCK_TOLERANCE_S = 30;

/**
 * Names that start with `trigger:` are reserved, and control characters could hide or reorder the text shown beside
 * one.
 */
const PERSON_NAME = /^(?!trigger:)[^\p{C}]{1,200}$/u;

/** Reads a person's name and groups from verified claims. */
export function readClaims(oidc: Oidc, claims: Claims): { name: string; credential: string } {
  const given = claimAt(claims, oidc.name_claim);
  if (typeof given !== "string" || !PERSON_NAME.test(given)) {
    throw signOnFailed("no_name", `the provider gave no usable name in the claim ${oidc.name_claim}`);
  }
  // Where people can type any address, one that is not verified could be a colleague's.
  if (oidc.name_claim === "email" && String(claims.email_verified) === "false") {
    throw signOnFailed("unverified_email", "the provider has not verified that address");
  }
  const groups = [claimAt(claims, oidc.groups_claim)].flat().filter((group) => typeof group === "string");
  return { name: given, credential: credentialOf(oidc, given, groups) };
}

export function signOnFailed(reason: string, message: string): ToubaError {
  return new ToubaError("SignOnFailed", message, {
    help: "sign in again, or ask whoever runs Touba",
    facts: { reason },
  });
}

/** A claim's name may hold dots, as a URL does, or be a path such as `realm_access.roles`. */
function claimAt(claims: Claims, name: string): unknown {
  return claims[name] ??
    name.split(".").reduce<unknown>((value, key) => isObject(value) ? value[key] : undefined, claims);
}
