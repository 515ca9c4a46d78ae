import type { Condition } from "../manifest/rule_schema.ts";
import type { Server, ToolEntry } from "../manifest/servers.ts";
import { stepsOf } from "../rules/payload_paths.ts";

/** These methods list what there is to read, or end a subscription. They read no resource and no prompt. */
const BROWSING = ["resources/list", "resources/templates/list", "resources/unsubscribe", "completion/complete"];

export function onlyBrowses(method: unknown): boolean {
  return BROWSING.includes(method as string);
}

/**
 * Adapts a server's rules to its resources and prompts, whose arguments are `{ method, params }`. A rule on an argument
 * of the server's tools does not apply to them, even if that argument is called `method`.
 */
export function featureRules({ payload_constraints, approval_policy, trust }: Server): ToolEntry {
  return {
    effect_contract: { kind: "none" },
    retry: undefined,
    payload_constraints: payload_constraints && { ...payload_constraints, input: ownPart(payload_constraints.input) },
    approval_policy: approval_policy && { ...approval_policy, unless: ownConditions(approval_policy.unless) },
    trust: trust && {
      result: trust.result,
      targets: trust.targets?.flatMap((path) => ownPath(path) ?? []),
      allow: ownConditions(trust.allow),
    },
  };
}

/** Whether a path in a server's rules names a part of a resource or prompt request, or of its result. */
export function isFeaturePath(path: string): boolean {
  return ownPath(path) !== undefined || ["contents", "messages"].includes(stepsOf(path)[0]!);
}

/** A rule on `uri` is meant for the address of a resource too. */
function ownPath(path: string): string | undefined {
  const [first = "params"] = stepsOf(path);
  if (first === "uri") return "params.uri";
  return first === "params" ? path : undefined;
}

function ownPart(condition: Condition): Condition {
  const own = [...condition].filter(([path]) => ownPath(path) !== undefined);
  return new Map(own.map(([path, rule]) => [ownPath(path)!, rule]));
}

/** An exemption must hold in full, so one that names a tool's argument is dropped here. */
function ownConditions(conditions: Condition[] | undefined): Condition[] | undefined {
  return conditions?.filter((each) => each.keys().every(ownPath)).map(ownPart);
}
