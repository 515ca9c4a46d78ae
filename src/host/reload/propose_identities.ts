import { allowances, type Change, change, entries, type Rule } from "../../core/authority/diff/rules.ts";
import { digestOf } from "../../platform/journal/digest_of.ts";
import { type Identities, type IdentitiesDocument, readIdentities } from "../identities.ts";
import type { Identity } from "../rights.ts";
import type { Prepare, Proposal } from "./proposal.ts";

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
    digest: digestOf([...after.value]),
    changes: entries<Identity>(() => diffIdentity)(before.value, after.value),
    apply: applying(after),
    narrow: applying({ ...after, value: inBoth(before.value, after.value) }),
  };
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
    const roles = now.roles!.filter((role) => old.roles!.includes(role));
    return [[credential, { ...now, roles, may: now.may.filter((right) => old.may.includes(right)) }]];
  }));
}
