/** People who sign in through single sign-on. They have no entry of their own, so their groups decide their rights. */

import type { Oidc } from "./identities_file.ts";
import type { Identity } from "./rights.ts";

const PREFIX = "oidc:";

/** Encodes the provider's claims as a credential. A run stores it, so the gate can check it against later edits. */
export function credentialOf({ issuer, groups: listed }: Oidc, name: string, groups: string[]): string {
  return PREFIX + JSON.stringify([issuer, name, ...new Set(groups.filter((group) => listed.has(group)).sort())]);
}

export function isSignedOn(credential: string): boolean {
  return credential.startsWith(PREFIX);
}

/** Returns `undefined` if the person has been removed or none of their groups is listed. */
export function signedOnIdentity(oidc: Oidc | undefined, credential: string): Identity | undefined {
  const [issuer, name, ...groups] = JSON.parse(credential.slice(PREFIX.length)) as [string, string, ...string[]];
  if (oidc?.issuer !== issuer || oidc.removed.includes(name.toLowerCase())) {
    return undefined;
  }
  const granted = groups.flatMap((group) => oidc.groups.get(group) ?? []);
  if (granted.length === 0) return undefined;
  const [roles, may] = [new Set(granted.flatMap(({ roles }) => roles)), new Set(granted.flatMap(({ may }) => may))];
  return { subject_ref: name, roles: [...roles], may: [...may], credential };
}
