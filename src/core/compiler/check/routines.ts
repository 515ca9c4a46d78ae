import type { FailureRule, Routine, Statement } from "../../air/model.ts";
import type { Token } from "../syntax/scanner.ts";
import { BodyScope } from "./body.ts";
import { type CallableEntity, isDamaged } from "./entities.ts";
import type { Namespace } from "./namespace.ts";
import { checkCalleeAllows } from "./permissions.ts";
import { checkBlock } from "./statements.ts";
import { describe, fits, isUnknown, UNTYPED } from "./types.ts";

/** Checks the body and failure rules of a function, a skill or a strategy, and returns them as AIR. */
export function checkRoutine(routine: CallableEntity, namespace: Namespace): Pick<Routine, "body" | "on_failure"> {
  const { name, gives, body, failureRules } = routine.syntax;
  const { report } = namespace;
  if (routine.kind === "function" && !gives && !isDamaged(routine)) {
    report.error(
      name,
      "MissingSignatureOutput",
      `${name.text} does not say what it gives`,
      "add a line such as: gives Text",
    );
  }
  if (!body && !isDamaged(routine)) {
    report.error(name, "MissingExecutableBody", `${name.text} has no body`, "add do, with its statements under it");
  }
  return {
    body: body ? checkBody(routine, namespace) : [],
    on_failure: failureRules.map(({ span, family, fallback }): FailureRule => ({
      at: namespace.at(span),
      family,
      fallback_ref: fallback && checkFallback(routine, fallback, namespace),
    })),
  };
}

function checkBody(routine: CallableEntity, namespace: Namespace): Statement[] {
  const { gives, syntax: { name, body } } = routine;
  const { report } = namespace;
  const { statements, flow } = checkBlock(body!, new BodyScope(routine, namespace));
  if (flow === "gone" || isDamaged(routine)) return statements;
  const help = "end every path with give";
  if (routine.kind === "function") {
    report.error(name, "MissingFunctionReturn", `${name.text} can reach its end without giving a value`, help);
  } else if (flow !== "fit" && gives !== null && !isUnknown(gives)) {
    const promise = `${name.text} gives ${describe(gives)}, and can end with`;
    if (!flow.type) report.error(name, "MissingGiveValue", `${promise} no value`, help);
    else report.error(flow.span!, "IncompatibleExpressionType", `${promise} this ${describe(flow.type)}`, help);
  }
  return statements;
}

/** A fallback receives the skill's own arguments, and its result replaces the skill's, so both must fit. */
function checkFallback(skill: CallableEntity, name: Token, namespace: Namespace): string {
  const fallback = namespace.callable(name);
  if (!fallback || isDamaged(skill)) return "";
  const { report } = namespace;
  const owner = skill.syntax.name.text;
  checkCalleeAllows(skill, fallback, name, report);
  for (const [parameter, wanted] of fallback.takes) {
    const type = skill.takes.get(parameter);
    if (type !== undefined && fits(type, wanted)) continue;
    const message = `${name.text} takes ${parameter} as ${describe(wanted)}, and ${owner} has no such parameter`;
    report.error(name, "IncompatibleFallback", message, `a fallback takes only what ${owner} takes`);
  }
  if (skill.gives !== null && !fits(fallback.gives ?? UNTYPED, skill.gives)) {
    const message = `${owner} gives ${describe(skill.gives)}, and ${name.text} does not`;
    report.error(name, "IncompatibleFallback", message, `make ${name.text} say: gives ${describe(skill.gives)}`);
  }
  return fallback.ref;
}
