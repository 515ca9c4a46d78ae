import { RUN_LIMITS, type RunLimits } from "../../air/model.ts";
import { UNCONFINED } from "../grants/permissions.ts";
import type { Binding, Manifest } from "../manifest/manifest.ts";
import { periodMs } from "../rules/rate_limit.ts";
import { isFromPins } from "../servers/server_refs.ts";
import { diffBinding, type DiffContext, may } from "./diff_binding.ts";
import { untrustedData } from "./diff_call.ts";
import { diffClient } from "./diff_clients.ts";
import { diffServer } from "./diff_servers.ts";
import { anyChange, bound, type Change, change, entries, fields, type Rule, type Rules, toggle } from "./rules.ts";

type Contents = Manifest["value"];
type Trigger = NonNullable<ReturnType<Contents["triggers"]["get"]>>;

/** Lists every change in what a manifest allows. Reordering, comments and written-out defaults do not count. */
export function manifestDiff(before: Manifest, after: Manifest, context: DiffContext): Change[] {
  const changes = fields<Contents>({
    $schema: () => [],
    manifest_version: anyChange("the version", "wider"),
    bindings: entries(() => (old, now) => diffBinding(context, written(old), written(now))),
    servers: entries((name) => (old, now) => diffServer(context, name, old, now)),
    clients: entries((name) => (old, now) => diffClient(context, name, old, now)),
    agent_secret_scopes: entries(() => may("call tools that hold")),
    provider_secrets: may("give the decision provider"),
    run_limits: fields<RunLimits>(
      Object.fromEntries(RUN_LIMITS.map((limit) => [limit, bound("upper", limit)])) as Rules<RunLimits>,
    ),
    untrusted_data: untrustedData,
    triggers: entries(() => trigger),
    retention: fields({ values: keptFor("values"), events: keptFor("events") }),
  })(before.value, after.value);
  // Nothing is wider than leaving the sandbox, so that comes first.
  return changes.toSorted((one, other) =>
    Number(other.text.endsWith(UNCONFINED)) - Number(one.text.endsWith(UNCONFINED))
  );
}

/** Leaves out a binding that was generated from pins, because it is compared through its server. */
function written(binding: Binding | undefined): Binding | undefined {
  return binding && !isFromPins(binding) ? binding : undefined;
}

/** A shorter retention deletes data for good, so it counts as wider and an operator must accept it. */
function keptFor(what: string): Rule<string | undefined> {
  const msOf = (period: string | undefined): number => period === undefined ? Infinity : periodMs(period);
  return (before, after) => {
    if (msOf(before) === msOf(after)) return [];
    const text = after === undefined ? `keeps ${what} for good` : `deletes ${what} after ${after}`;
    return change(msOf(after) < msOf(before) ? "wider" : "neutral", text);
  };
}

const trigger: Rule<Trigger | undefined> = (before, after) => {
  const changes = fields<Trigger>({
    enabled: toggle(true, "is enabled, and starts runs by itself", "is disabled"),
    source: fields({ kind: anyChange("the source", "wider") }),
    signature: fields({
      scheme: anyChange("the signature's scheme", "wider"),
      secret: anyChange("the signing key", "wider"),
    }),
    limits: fields({
      max_runs_per_day: bound("upper", "max_runs_per_day"),
      timeout_ms: bound("upper", "timeout_ms"),
    }),
    payload: fields({ max_bytes: bound("upper", "max_bytes") }),
  })(before, after);
  // A trigger's settings matter only while it is enabled, and enabling it is reported separately.
  if (before?.enabled && after?.enabled) return changes;
  return changes.map((each) => each.path[0] === "enabled" ? each : { ...each, direction: "neutral" });
};
