import type { Agent, FixedArguments } from "../../air/model.ts";
import { textOf } from "../syntax/parse_expression.ts";
import { BodyScope } from "./body.ts";
import { checkGivenArguments } from "./calls.ts";
import { type CallableEntity, isCallable, isDamaged } from "./entities.ts";
import type { Namespace } from "./namespace.ts";
import { checkCalleeAllows } from "./permissions.ts";

type Particulars = Pick<Agent, "responsibility" | "callable_by" | "fixed_arguments" | "human_review">;

/** Checks the clauses that only an agent has, and returns them as AIR. */
export function checkAgent(agent: CallableEntity, namespace: Namespace): Particulars {
  const { report } = namespace;
  const { name, takes, uses, responsibilities: [first, ...extra] } = agent.syntax;
  const help = 'say in one line what it answers for: responsibility "…"';
  if (!first && !isDamaged(agent)) {
    report.error(name, "MissingAgentResponsibility", `${name.text} has no responsibility`, help);
  }
  if (first && textOf(first).trim() === "") {
    report.error(first, "InvalidAgentResponsibility", "this responsibility is empty", help);
  }
  for (const token of extra) {
    report.error(
      token,
      "DuplicateAgentResponsibility",
      "an agent has one responsibility",
      "merge them, or make two agents",
    );
  }
  if (takes.length > 0 && agent.gives === null) {
    const message = `${name.text} says what it takes, and not what it gives`;
    report.error(name, "MissingAgentInterfaceOutput", message, "add a line such as: gives Text");
  }
  // An agent has no body and may call anything that it uses, so each use is checked as a call.
  for (const used of uses) {
    const target = namespace.find(used.text);
    if (target && isCallable(target)) checkCalleeAllows(agent, target, used, report);
  }
  const fixed = checkFixedArguments(agent, namespace);
  return {
    responsibility: first ? textOf(first) : "",
    callable_by: [...agent.callers],
    ...(fixed.length > 0 && { fixed_arguments: fixed }),
    ...(agent.syntax.neverReviewed && { human_review: false }),
  };
}

/** Checks the `with` lines under `uses`. They fix arguments that the agent's model then cannot choose. */
function checkFixedArguments(agent: CallableEntity, namespace: Namespace): FixedArguments[] {
  const inputs = new BodyScope(agent, namespace);
  const fixed: FixedArguments[] = [];
  // Lines for the same target are combined, so that a second `uses` cannot free an argument that the first fixed.
  for (const [name, lines] of Map.groupBy(agent.syntax.fixedArguments, ({ target }) => target.text)) {
    const target = namespace.find(name);
    const written = lines.map(({ argument }) => argument);
    if (!target || !isCallable(target)) continue;
    fixed.push({ target_ref: target.ref, arguments: checkGivenArguments(written, target, inputs) });
  }
  return fixed;
}
