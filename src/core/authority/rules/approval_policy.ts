import type { ApprovalPolicy } from "../../air/model.ts";
import { ToubaError } from "../../errors/touba_error.ts";

/** A policy in force. Where the source and the manifest ask for different roles, the signer needs them all. */
export interface Policy extends Omit<ApprovalPolicy, "role"> {
  role?: string | string[];
}

export interface Signer {
  subject_ref?: string;
  roles?: string[];
}

/** Combines the policies of the source, the binding and `untrusted_data`, so that none can weaken another. */
export function combinePolicies(...policies: (Policy | null | undefined)[]): Policy | null {
  const all = policies.filter((policy) => policy !== null && policy !== undefined);
  if (all.length < 2) return all[0] ?? null;
  const roles = [...new Set(all.flatMap((policy) => requiredRoles(policy)))];
  const excluded = [...new Set(all.flatMap((policy) => policy.exclude_signers ?? []))];
  const timeouts = all.flatMap((policy) => policy.timeout_ms ?? []);
  const [distinct, otherDistinct] = new Set(all.flatMap((policy) => policy.distinct_from ?? []));
  return {
    ...(roles.length > 0 && { role: roles.length === 1 ? roles[0] : roles }),
    ...(excluded.length > 0 && { exclude_signers: excluded }),
    ...(timeouts.length > 0 && { timeout_ms: Math.min(...timeouts) }),
    ...(distinct && { distinct_from: otherDistinct ? "initiator_and_previous" : distinct }),
  };
}

export function requiredRoles({ role = [] }: Policy): string[] {
  return [role].flat();
}

export function needsNamedSigner({ exclude_signers = [], distinct_from }: Policy): boolean {
  return exclude_signers.length > 0 || distinct_from !== undefined;
}

/** The signer of an approval that was given without a name. No later signer can be proved to be someone else. */
export const UNNAMED_SIGNER = "";

interface Request {
  policy: Policy;
  initiator: string | null;
  previous_signer: string | null;
}

/** Refuses a policy that no signer could meet, so that nobody is asked in vain. */
export function checkCanBeSigned({ policy, initiator, previous_signer }: Request): void {
  if (policy.exclude_signers?.some((name) => !name.trim())) {
    throw conflict("a signer to exclude has no name, so nobody can be shown to differ", "give exclude_signers a name");
  }
  if (policy.distinct_from?.includes("initiator") && initiator === null) {
    throw conflict("the signer must differ from the initiator, and the run names none", "start the run with --as NAME");
  }
  if (policy.distinct_from?.includes("previous") && previous_signer === UNNAMED_SIGNER) {
    throw conflict(
      "the signer must differ from the previous one, who gave no name",
      "sign each approval with --as NAME",
    );
  }
}

export function checkSigner({ policy, initiator, previous_signer }: Request, { subject_ref, roles }: Signer): void {
  const lacking = requiredRoles(policy).find((role) => !roles?.includes(role));
  if (lacking !== undefined) {
    throw new ToubaError("HumanApprovalRoleRequired", `this approval needs a signer with the role ${lacking}`, {
      help: `have someone with that role decide: --as NAME --role ${lacking}`,
    });
  }
  if (!needsNamedSigner(policy)) return;
  if (!subject_ref?.trim()) throw conflict("this approval needs a named signer", "decide with --as NAME");
  const is = (name: string | null): boolean => name !== null && folded(name) === folded(subject_ref);
  const another = "have someone else decide";
  if (policy.exclude_signers?.some(is)) throw conflict("the policy excludes this signer", another);
  if (policy.distinct_from?.includes("initiator") && is(initiator)) {
    throw conflict("the signer started the run", another);
  }
  if (policy.distinct_from?.includes("previous") && is(previous_signer)) {
    throw conflict("the signer gave the previous approval", another);
  }
}

/** Normalises a name, so that a change of case or spacing does not pass for another person. */
function folded(name: string): string {
  return name.normalize("NFKC").trim().toLowerCase();
}

function conflict(message: string, help: string): ToubaError {
  return new ToubaError("HumanApprovalSignerConflict", message, { help });
}
