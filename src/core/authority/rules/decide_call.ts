/** Whether a call may go, must wait for a person, or is refused, going by its arguments and where they came from. */

import type { ApprovalPolicy, Tool } from "../../air/model.ts";
import { nameOf } from "../../air/refs.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { isSame } from "../../json/is_same.ts";
import { type Manifest, placeInBinding } from "../manifest/manifest.ts";
import type { Label } from "../trust/labels.ts";
import { liftTargets } from "../trust/lift_targets.ts";
import { describeSource, type Exposure, exposureOf } from "../trust/untrusted_data.ts";
import { combinePolicies, type Policy } from "./approval_policy.ts";
import { payloadOptionsOf } from "./constraints.ts";
import { anyHolds } from "./payload_constraints.ts";
import { covers, offerFor, type Rememberable, type Remembered, type Setting } from "./remembering.ts";
import type { RuledCall } from "./ruled_calls.ts";

export interface CallFacts {
  manifest: Manifest;
  tool: Tool;
  /** The call as each applicable binding sees it. All of them must allow it. */
  readings: RuledCall[];
  steeredBy: Label;
  /** The policy under which a person has approved this very call. */
  approved: Policy | null;
  setting: Setting;
  /** The remembered approvals for this tool in the caller's conversation. It is called only if approval is needed. */
  remembered(): Remembered[];
}

/** Why a call needs approval, apart from a policy that always asks. */
export type Cause = ({ kind: "untrusted_data" } & Exposure) | { kind: "rate_limit"; limit: string };

export type CallDecision =
  | { kind: "allow" }
  | { kind: "ask"; policy: Policy; causes: Cause[]; remember?: Rememberable }
  | { kind: "refuse"; error: ToubaError; cause: Cause };

const ALLOW: CallDecision = { kind: "allow" };

/** `exceeded` describes, for each reading, the part of its rate limit that this call would exceed, if any. */
export function decideCall(call: CallFacts, exceeded?: ReadonlyMap<RuledCall, string | undefined>): CallDecision {
  const { manifest, tool, readings } = call;
  const { untrusted_data } = manifest.value;
  const causes: Cause[] = [];

  let trustPolicy: ApprovalPolicy | undefined;
  for (const reading of untrusted_data ? judgesOfTrust(readings) : []) {
    const exposure = exposureLeft(call, reading);
    if (!exposure) continue;
    const cause: Cause = { kind: "untrusted_data", ...exposure };
    if (untrusted_data!.action === "refuse") {
      return { kind: "refuse", cause, error: reachesTool(manifest, reading, cause) };
    }
    causes.push(cause);
    trustPolicy = untrusted_data!.approval_policy ?? {};
  }

  const policies: ApprovalPolicy[] = [];
  for (const reading of readings) {
    const { binding, args } = reading;
    const limit = exceeded?.get(reading);
    if (limit !== undefined) {
      const cause: Cause = { kind: "rate_limit", limit };
      if (!binding.approval_policy) return { kind: "refuse", cause, error: pastRateLimit(manifest, reading, cause) };
      causes.push(cause);
    }
    if (!binding.approval_policy) continue;
    const { unless, ...written } = binding.approval_policy;
    if (limit !== undefined || !anyHolds(unless, args, payloadOptionsOf(manifest, binding))) policies.push(written);
  }

  const policy = combinePolicies(tool.approval, ...policies, trustPolicy);
  if (policy === null || isSame(policy, call.approved)) return ALLOW;
  if (!isLiftable(call, causes)) return { kind: "ask", policy, causes };
  const own = readings[0]!;
  if (call.remembered().some((each) => covers(manifest, each, own, policy, causes.length > 0))) return ALLOW;
  return { kind: "ask", policy, causes, remember: offerFor(manifest, own, policy, call.setting) };
}

/** Whether an approval can be remembered. It cannot if the source, a rate limit or the tool's server demands it. */
function isLiftable({ tool, readings: [, served] }: CallFacts, causes: Cause[]): boolean {
  const { approval_policy, trust } = served?.binding ?? {};
  const serverAsks = approval_policy ?? trust?.targets ?? trust?.allow;
  return tool.approval === null && !serverAsks && causes.every(({ kind }) => kind !== "rate_limit");
}

/** The readings whose bindings say which arguments are targets. If none says, every argument is a target. */
function judgesOfTrust(readings: RuledCall[]): RuledCall[] {
  const written = readings.filter(({ binding: { trust } }) => trust?.targets ?? trust?.allow);
  return written.length > 0 ? written : readings.slice(0, 1);
}

function exposureLeft({ manifest, steeredBy }: CallFacts, reading: RuledCall): Exposure | undefined {
  const { binding, args, label } = reading;
  const exposure = exposureOf(binding, Object.keys(args), label, steeredBy);
  return exposure && liftTargets(exposure, binding.trust?.allow, reading, payloadOptionsOf(manifest, binding));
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

function reachesTool(manifest: Manifest, { tool }: RuledCall, cause: Cause & Exposure): ToubaError {
  return new ToubaError("UntrustedDataReachesTool", `${nameOf(tool.ref)} was not called: ${describeCause(cause)}`, {
    help: "take that argument from trusted data or reviewed code, or list its safe values in the binding's trust.allow",
    place: placeInBinding(manifest, tool.ref, "trust"),
    facts: { source_ref: cause.sources[0]!.ref },
  });
}

function pastRateLimit(manifest: Manifest, { tool }: RuledCall, cause: Cause): ToubaError {
  return new ToubaError("ToolRateLimitExceeded", `${nameOf(tool.ref)} was not called: ${describeCause(cause)}`, {
    help: "call it later, raise rate_limit, or give the binding an approval_policy so that a person is asked",
    place: placeInBinding(manifest, tool.ref, "rate_limit"),
  });
}
