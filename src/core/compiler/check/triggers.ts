import { HTTP_METHODS, type Trigger } from "../../air/model.ts";
import type { Fault, Report } from "../report.ts";
import { textOf } from "../syntax/parse_expression.ts";
import type * as Tree from "../syntax/tree.ts";
import { isOneOf, listed } from "../wording.ts";
import { evaluate, isCapitalisedName, isLiteral } from "./constants.ts";
import { distinct } from "./distinct.ts";
import type { CallableEntity, Entity } from "./entities.ts";
import { checkLimits } from "./limits.ts";
import type { Namespace } from "./namespace.ts";
import { parameterType } from "./signatures.ts";

const LIMITS = ["max_runs_per_day", "timeout_ms"] as const;
const ARGUMENT = "InvalidTriggerArgument";

export function checkTrigger(trigger: Tree.Trigger, namespace: Namespace): Omit<Trigger, "kind" | "at" | "ref"> {
  const target = checkTarget(trigger, namespace);
  return {
    on: checkEvent(trigger, namespace.report),
    target_ref: target?.ref ?? "",
    arguments: checkArguments(trigger, target, namespace),
    limits: checkTriggerLimits(trigger, namespace.report),
  };
}

function checkEvent({ name, on, unread }: Tree.Trigger, report: Report): Trigger["on"] {
  if (!on && unread.size === 0) {
    const help = 'add: on schedule "0 8 * * *", or on request POST "/path"';
    report.error(name, "MissingTriggerEvent", `${name.text} does not say when it fires`, help);
  }
  const text = on ? textOf(on.text) : "";
  if (!on?.method) return { kind: "schedule", schedule: text };
  if (!/^\/[^\s?#]*$/.test(text)) {
    const message = "a request's path starts with /, and has no space, ? or #";
    report.error(on.text, "InvalidTriggerEventValue", message, 'write it like "/reports/daily"');
  }
  const method = on.method.text;
  if (isOneOf(HTTP_METHODS, method)) return { kind: "request", method, path: text };
  const help = report.suggest(method, HTTP_METHODS) ?? `write ${listed(HTTP_METHODS)}`;
  report.error(on.method, "InvalidTriggerEventValue", `a trigger cannot answer ${method}`, help);
  return { kind: "schedule", schedule: "" };
}

function checkTarget({ name, runs, unread }: Tree.Trigger, namespace: Namespace): CallableEntity | undefined {
  const { report } = namespace;
  if (runs?.kind.text === "strategy") {
    const is = (entity: Entity): entity is CallableEntity => entity.kind === "strategy";
    return namespace.resolve(runs.name, { noun: "strategy", code: "UnknownTriggerTarget", is });
  }
  if (runs) {
    const help = `write a strategy that calls ${runs.name.text}, then: runs strategy Name`;
    report.error(runs.kind, "UnsupportedTriggerTargetKind", "a trigger runs only a strategy", help);
  } else if (unread.size === 0) {
    report.error(name, "MissingTriggerTarget", `${name.text} does not say what it runs`, "add: runs strategy Name");
  }
  return undefined;
}

function checkArguments(
  trigger: Tree.Trigger,
  target: CallableEntity | undefined,
  namespace: Namespace,
): Trigger["arguments"] {
  const { report } = namespace;
  const given = distinct(trigger.arguments, ARGUMENT, report);
  const missing = [...target?.takes.keys() ?? []].filter((name) => !given.has(name) && !trigger.unread.has(name));
  if (missing.length > 0) {
    const message = `${target!.syntax.name.text} takes ${listed(missing, "and")}, which this trigger does not pass`;
    report.error(trigger.runs!.name, ARGUMENT, message, `add: with ${missing[0]} as VALUE`);
  }
  return [...given].map(([name, { name: token, value }]) => {
    const type = parameterType(target, token, ARGUMENT, report);
    if (value.kind === "field" && value.target.kind === "name" && value.target.name.text === "payload") {
      if (trigger.on && !trigger.on.method) {
        report.error(value.span, ARGUMENT, "a schedule has no payload", "pass a literal or a constant");
      } else if (value.path.some(({ text }) => /^[A-Z]/.test(text))) {
        report.error(value.span, ARGUMENT, "a payload's field starts with a lower-case letter", "rename the field");
      }
      return { name, payload_path: value.path.map(({ text }) => text) };
    }
    if (isLiteral(value) || isCapitalisedName(value)) {
      const wanted = { type, subject: `${name} is`, code: ARGUMENT } as const;
      return { name, value: evaluate(value, wanted, namespace)?.value ?? null };
    }
    const message = "a trigger passes a literal, a constant or, on a request, payload.field";
    report.error(value.span, ARGUMENT, message, "compute anything else in the strategy");
    return { name, value: null };
  });
}

function checkTriggerLimits({ name, limits, unread }: Tree.Trigger, report: Report): Trigger["limits"] {
  const missing = LIMITS.filter((limit) => !limits?.some((line) => line.name.text === limit));
  if (missing.length > 0 && unread.size === 0) {
    const lines = listed(missing.map((limit) => `${limit} as N`), "and");
    const fault: Fault = limits
      ? ["MissingTriggerLimit", `${name.text} lacks ${listed(missing, "and")}`, `add under limits: ${lines}`]
      : ["MissingTriggerLimits", `${name.text} has no limits`, `add limits, and under it ${lines}`];
    report.error(name, ...fault);
  }
  const rules = {
    names: LIMITS,
    least: 1,
    invalid: "InvalidTriggerLimit",
    duplicate: "DuplicateTriggerLimit",
  } as const;
  const { max_runs_per_day = 1, timeout_ms = 1 } = checkLimits(limits ?? [], rules, report);
  return { max_runs_per_day, timeout_ms };
}
