/** Whether a call may go, must wait for a person, or is refused, going by its arguments and where they came from. */
import type { Fields, Tool } from "../../air/model.ts";
import { nameOf } from "../../air/refs.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { isSame } from "../../json/is_same.ts";
import { combinePolicies, type Policy } from "./approval_policy.ts";
import { readingOf } from "./constraints.ts";
import type { Label } from "../trust/labels.ts";
import { type Binding, type Manifest, placeInBinding } from "../manifest/manifest.ts";
import { anyHolds } from "./payload_constraints.ts";
import { describeSource, type Exposure, exposureOf } from "../trust/untrusted_data.ts";

export interface CallFacts {
  manifest: Manifest;
  tool: Tool;
  binding: Binding;
  args: Fields;
  label: Label;
  steeredBy: Label;
  /** The policy under which a person has approved this very call. */
  approved: Policy | null;
}

/** Why a call waits, when it is not only that its policy always asks. */
export type Cause = ({ kind: "untrusted_data" } & Exposure) | { kind: "rate_limit"; limit: string };

export type CallDecision =
  | { kind: "allow" }
  | { kind: "ask"; policy: Policy; causes: Cause[] }
  | { kind: "refuse"; error: ToubaError; cause: Cause };

const ALLOW: CallDecision = { kind: "allow" };

/** `exceededLimit` is the part of the binding's rate limit that this call would pass. */
export function decideCall(call: CallFacts, exceededLimit?: string): CallDecision {
  const { manifest, tool, binding, args } = call;
  const { untrusted_data } = manifest.value;
  const causes: Cause[] = [];

  let trustPolicy: Policy | undefined;
  const exposure = untrusted_data && exposureOf(binding, Object.keys(args), call.label, call.steeredBy);
  if (exposure && !anyHolds(binding.trust?.allow, args, readingOf(manifest, tool))) {
    const cause: Cause = { kind: "untrusted_data", ...exposure };
    if (untrusted_data.action === "refuse") return { kind: "refuse", cause, error: reachesTool(call, cause) };
    causes.push(cause);
    trustPolicy = untrusted_data.approval_policy ?? {};
  }

  if (!binding.approval_policy && !tool.approval && !trustPolicy && exceededLimit === undefined) return ALLOW;
  const { unless, ...written } = binding.approval_policy ?? {};
  let bindingPolicy = binding.approval_policy && written;
  if (exceededLimit !== undefined) {
    const cause: Cause = { kind: "rate_limit", limit: exceededLimit };
    if (!bindingPolicy) return { kind: "refuse", cause, error: pastRateLimit(call, cause) };
    causes.push(cause);
  } else if (anyHolds(unless, args, readingOf(manifest, tool))) {
    bindingPolicy = undefined;
  }

  const policy = combinePolicies(tool.approval, bindingPolicy, trustPolicy);
  return policy === null || isSame(policy, call.approved) ? ALLOW : { kind: "ask", policy, causes };
}

/** A cause, for the person who is asked. It holds names and refs, and no value. */
export function describeCause(cause: Cause): string {
  if (cause.kind === "rate_limit") return `this call would pass the limit of ${cause.limit}`;
  const sources = cause.sources.map(describeSource).join(", ");
  const targets = cause.targets.map((target) => `"${target}"`).join(", ");
  const choice = cause.targets.length === 0
    ? "to make this call"
    : `its argument${cause.targets.length > 1 ? "s" : ""} ${targets}`;
  return `untrusted data (${sources}) could have chosen ${choice}`;
}

function reachesTool({ manifest, tool }: CallFacts, cause: Cause & Exposure): ToubaError {
  return new ToubaError("UntrustedDataReachesTool", `${nameOf(tool.ref)} was not called: ${describeCause(cause)}`, {
    help: "take that argument from trusted data or reviewed code, or list its safe values in the binding's trust.allow",
    place: placeInBinding(manifest, tool.ref, "trust"),
    facts: { source_ref: cause.sources[0]!.ref },
  });
}

function pastRateLimit({ manifest, tool }: CallFacts, cause: Cause): ToubaError {
  return new ToubaError("ToolRateLimitExceeded", `${nameOf(tool.ref)} was not called: ${describeCause(cause)}`, {
    help: "call it later, raise rate_limit, or give the binding an approval_policy so that a person is asked",
    place: placeInBinding(manifest, tool.ref, "rate_limit"),
  });
}
