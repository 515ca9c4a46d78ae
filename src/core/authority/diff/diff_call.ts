/** How a change to the keys that govern one call widens or narrows it. */

import { isSame } from "../../json/is_same.ts";
import { coversHostEntry } from "../grants/host_list.ts";
import type { Binding, CALL_KEYS } from "../manifest/binding.ts";
import type { Manifest } from "../manifest/manifest.ts";
import type { Condition, PayloadRule } from "../manifest/rule_schema.ts";
import { periodMs } from "../rules/rate_limit.ts";
import { formatCondition, isUnder } from "../rules/rule_words.ts";
import {
  allowances,
  allowList,
  anyChange,
  bound,
  change,
  demands,
  entries,
  fields,
  type Rule,
  type Rules,
  toggle,
} from "./rules.ts";

type Policy = NonNullable<Binding["approval_policy"]>;

function constraints(side: string): Rule<Condition> {
  return entries((path) => {
    const value = `the ${side} ${path}`;
    const accepted = <T>(word: string, what: string, covers?: (outer: T, inner: T) => boolean): Rule<T[] | undefined> =>
      allowList(`${word} for ${value}`, "any value", {
        added: (item) => `accepts ${what}${JSON.stringify(item)} for ${value}`,
        removed: (item) => `no longer accepts ${what}${JSON.stringify(item)} for ${value}`,
        covers,
      });
    return fields<PayloadRule>({
      non_empty: toggle(false, `refuses an empty value for ${value}`, `accepts an empty value for ${value}`),
      optional: toggle(true, `lets ${value} be absent`, `no longer lets ${value} be absent`),
      min: bound("lower", `min for ${value}`),
      max: bound("upper", `max for ${value}`),
      max_length: bound("upper", `max_length for ${value}`),
      min_items: bound("lower", `min_items for ${value}`),
      max_items: bound("upper", `max_items for ${value}`),
      allowed_values: accepted("allowed_values", "", isSame),
      hosts: accepted("hosts", "the host ", coversHostEntry),
      under: accepted("under", "paths under ", isUnder),
      pattern: (before, after) =>
        anyChange(`the pattern for ${value}`, before === undefined ? "narrower" : "wider")(before, after),
    });
  });
}

/** Whether `outer` holds for all the arguments that `inner` holds for. */
function coversCondition(outer: Condition, inner: Condition): boolean {
  // Even an empty rule requires its path to exist, so dropping a path widens the condition.
  const asksNoMore = outer.keys().every((path) => inner.has(path));
  return asksNoMore && constraints("input")(outer, inner).every(({ direction }) => direction !== "wider");
}

/** Compares lists of conditions in which any one match exempts a call from a check. */
function exemptions(lifts: string): Rule<Condition[] | undefined> {
  return allowances({
    added: (condition) => `${lifts} when ${formatCondition(condition)}`,
    removed: (condition) => `no longer ${lifts} when ${formatCondition(condition)}`,
    covers: coversCondition,
  });
}

function signer(demand: string): Rule<string[] | undefined> {
  return demands({
    added: (item) => `needs a signer ${demand} ${item}`,
    removed: (item) => `no longer needs a signer ${demand} ${item}`,
  });
}

function parties(rule?: string): string[] | undefined {
  return rule?.replace("previous", "previous signer").split("_and_");
}

const policy = fields<Policy>({
  role: (old, now) => signer("with the role")(old ? [old] : [], now ? [now] : []),
  exclude_signers: signer("other than"),
  distinct_from: (old, now) => signer("other than the")(parties(old), parties(now)),
  timeout_ms: bound("upper", "the approval's timeout_ms"),
  unless: exemptions("skips the approval"),
});

const approval: Rule<Policy | undefined> = (before, after) => {
  if (before && !after) return change("wider", "no longer waits for the manifest's approval");
  if (after && !before) return change("narrower", "waits for an approval");
  return policy(before, after);
};

/**
 * `none` is the widest contract, since it lets Touba repeat a call freely, and a write that is never retried is the
 * narrowest. The others have no order, so any change among them counts as wider.
 */
const effectContract: Rule<Binding["effect_contract"]> = (before, after) => {
  const isStrictest = (contract: typeof before): boolean =>
    contract?.kind === "external_write" && contract.retry_mode !== "idempotency_key";
  const isTighter = before?.kind === "none" || isStrictest(after);
  const direction = isStrictest(before) && isStrictest(after) ? "neutral" : isTighter ? "narrower" : "wider";
  const format = (contract: typeof before): string | undefined => contract && Object.values(contract).join(", retry ");
  return anyChange("the effect contract", direction)(format(before), format(after));
};

const retry: Rule<Binding["retry"]> = (before, after) => {
  if (after && !before) return change("wider", `makes up to ${after.attempts} attempts at a call`);
  if (before && !after) return change("narrower", "no longer retries a call");
  return fields<NonNullable<typeof before>>({
    attempts: bound("upper", "the number of attempts"),
    delay_ms: anyChange("the delay before a retry", "neutral"),
    codes: allowList("the codes to retry", "any passing failure", {
      added: (code) => `retries after ${code}`,
      removed: (code) => `no longer retries after ${code}`,
    }),
  })(before, after);
};

const rateLimit: Rule<Binding["rate_limit"]> = (before, after) => {
  if (before && !after) return change("wider", "no longer has a rate limit");
  if (after && !before) return change("narrower", "has a rate limit");
  return fields<NonNullable<typeof before>>({
    calls: bound("upper", "the calls in a period"),
    per: (old, now) => {
      if (old === undefined || periodMs(old) === periodMs(now)) return [];
      return anyChange("the rate limit's period", periodMs(now) < periodMs(old) ? "wider" : "narrower")(old, now);
    },
    sum: entries((path) => bound("upper", `the sum of ${path} in a period`)),
    // Leaving the server's shared count gives both the tool and the server more room. Joining it gives them less.
    shared_as: (old, now) =>
      toggle(false, "shares its rate limit with the server's other tools", "has a rate limit of its own")(!!old, !!now),
  })(before, after);
};

const targets: Rule<string[] | undefined> = (before, after) => {
  // With no list, all of a write's arguments are targets and none of a read's, so adding or dropping it may widen.
  if (!before !== !after) return anyChange("the targets", "wider")(before, after);
  return demands<string>({
    added: (path) => `keeps untrusted data from choosing ${path}`,
    removed: (path) => `lets untrusted data choose ${path}`,
  })(before, after);
};

const trust = fields<NonNullable<Binding["trust"]>>({
  result: (before = "untrusted", after = "untrusted") => {
    if (before === after) return [];
    if (after === "lookup") return change("wider", "has its result trusted, whoever chose its arguments");
    if (after === "untrusted") return change("narrower", "no longer has its result trusted");
    if (before === "untrusted") return change("wider", "has its result trusted");
    return change("narrower", "has its result trusted only when its arguments are");
  },
  targets,
  allow: exemptions("lets untrusted data through"),
});

export const CALL_RULES: Rules<Pick<Binding, keyof typeof CALL_KEYS>> = {
  approval_policy: approval,
  payload_constraints: fields({ input: constraints("input"), output: constraints("output") }),
  effect_contract: effectContract,
  timeout_ms: bound("upper", "timeout_ms"),
  max_payload_bytes: bound("upper", "max_payload_bytes"),
  retry,
  rate_limit: rateLimit,
  trust,
};

export const untrustedData: Rule<Manifest["value"]["untrusted_data"]> = (before, after) => {
  if (isSame(before, after)) return [];
  if (!after) return change("wider", "no longer keeps untrusted data from steering calls with side effects");
  if (!before) return change("narrower", "keeps untrusted data from steering calls with side effects");
  return fields<typeof after>({
    action: (old, now) =>
      toggle(true, "asks a person about untrusted data", "refuses untrusted data")(old === "ask", now === "ask"),
    inputs: demands({ added: (name) => `distrusts the input ${name}`, removed: (name) => `trusts the input ${name}` }),
    approval_policy: policy,
  })(before, after);
};
