import {
  allowances,
  anyChange,
  type Change,
  change,
  entries,
  type Rule,
  under,
} from "../../core/authority/diff/rules.ts";
import { digestOf } from "../../platform/journal/digest_of.ts";
import { type Identities, type IdentitiesDocument, readIdentities } from "../identities.ts";
import type { Oidc } from "../identities_file.ts";
import type { Identity, Right } from "../rights.ts";
import type { Prepare, Proposal } from "./proposal.ts";

const SETTINGS = ["issuer", "audience", "name_claim", "groups_claim", "scopes", "client_id", "client_secret"] as const;

/** Reads the identities again. Someone who is removed loses access at once, even if the same edit adds someone else. */
export function proposeIdentities(identities: Identities, prepare: Prepare<IdentitiesDocument>): Proposal {
  const [before, after] = [identities.document, readIdentities(identities.file)];
  const applying = (document: IdentitiesDocument): () => void => {
    const commit = prepare(document);
    return () => {
      identities.document = document;
      commit();
    };
  };
  return {
    digest: digestOf([...after.value], after.oidc && [after.oidc, [...after.oidc.groups]]),
    changes: [
      ...entries<Identity>(() => diffIdentity)(before.value, after.value),
      ...under("oidc", diffOidc(before.oidc, after.oidc)),
    ],
    apply: applying(after),
    narrow: applying({ ...after, value: inBoth(before.value, after.value), oidc: oidcOfBoth(before.oidc, after.oidc) }),
  };
}

function diffOidc(before: Oidc | undefined, after: Oidc | undefined): Change[] {
  if (!after) return before ? change("narrower", "no longer lets anyone sign on") : [];
  const asIdentities = (oidc: Oidc | undefined): Map<string, Identity> =>
    new Map(
      [...oidc?.groups ?? []].map(([group, granted]) => [group, { subject_ref: `the group ${group}`, ...granted }]),
    );
  const [was, is] = [new Set(before?.removed), new Set(after.removed)];
  return [
    ...SETTINGS.flatMap((key) => under(key, anyChange(key, "wider")(before?.[key], after[key]))),
    ...under("groups", entries<Identity>(() => diffIdentity)(asIdentities(before), asIdentities(after))),
    ...[...is.difference(was)].flatMap((name) => under("removed", change("narrower", `keeps ${name} out`))),
    ...[...was.difference(is)].flatMap((name) => under("removed", change("wider", `lets ${name} in again`))),
  ];
}

/** Keeps the old settings, with only the groups that both versions have, and everyone whom either version removes. */
function oidcOfBoth(before: Oidc | undefined, after: Oidc | undefined): Oidc | undefined {
  if (!before || !after) return undefined;
  const groups = [...after.groups].flatMap(([group, now]) => {
    const old = before.groups.get(group);
    return old ? [[group, grantedInBoth(old, now)] as const] : [];
  });
  return { ...before, groups: new Map(groups), removed: [...new Set([...before.removed, ...after.removed])] };
}

function diffIdentity(before: Identity | undefined, after: Identity | undefined): Change[] {
  if (!after) return change("narrower", `no longer lets ${before!.subject_ref} sign in`);
  if (before?.subject_ref !== after.subject_ref) {
    const roles = after.roles!.length > 0 ? `, with the roles ${after.roles!.join(", ")}` : "";
    return change(
      "wider",
      `lets ${after.subject_ref} sign in${roles}, who may ${after.may.join(", ") || "do nothing"}`,
    );
  }
  const name = after.subject_ref;
  const listOf = (noun: string): Rule<string[] | undefined> =>
    allowances({
      added: (item) => `gives ${name} the ${noun} ${item}`,
      removed: (item) => `takes the ${noun} ${item} from ${name}`,
    });
  return [...listOf("role")(before!.roles, after.roles), ...listOf("right")([...before!.may], [...after.may])];
}

/** The identities that both have, each with the roles and rights that it has in both. */
function inBoth(before: Map<string, Identity>, after: Map<string, Identity>): Map<string, Identity> {
  return new Map([...after].flatMap(([credential, now]): [string, Identity][] => {
    const old = before.get(credential);
    if (!old || old.subject_ref !== now.subject_ref) return [];
    return [[credential, { ...now, ...grantedInBoth(old, now) }]];
  }));
}

function grantedInBoth(old: Identity, now: Identity): { roles: string[]; may: Right[] } {
  return {
    roles: now.roles!.filter((role) => old.roles!.includes(role)),
    may: now.may.filter((right) => old.may.includes(right)),
  };
}
