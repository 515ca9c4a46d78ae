import type { Agent, Callable, NamedExpression, Parameter } from "../air/model.ts";

/** The `with` lines under an agent's `uses` of `callee`. Their names are the agent's inputs. */
export function fixedExpressions(agent: Agent, callee: Callable): NamedExpression[] {
  return agent.fixed_arguments?.find(({ target_ref }) => target_ref === callee.ref)?.arguments ?? [];
}

/** The parameters of `callee` that the agent's model is shown, and may send. */
export function openParameters(agent: Agent, callee: Callable): Parameter[] {
  const fixed = fixedExpressions(agent, callee);
  if (fixed.length === 0) return callee.takes;
  return callee.takes.filter(({ name }) => !fixed.some((argument) => argument.name === name));
}
