import type { Expression, Fields, NamedExpression, Value } from "../../air/model.ts";
import { MAX_FOR_TURNS } from "../../limits.ts";
import type { Run } from "../run.ts";
import { evaluate } from "./evaluate.ts";
import type { Scope } from "./scope.ts";

/** Evaluates an expression within a run. A cancellation or a spent time budget can interrupt it. */
export async function compute({ host, spec, clock }: Run, expression: Expression, scope: Scope): Promise<Value> {
  const maxLoopTurns = spec.max_loop_iterations ?? MAX_FOR_TURNS;
  const work = evaluate(expression, scope, { program: host.program, maxLoopTurns });
  for (let step = work.next();; step = work.next()) {
    if (step.done) return step.value;
    await clock.yieldIfDue();
  }
}

export async function computeAll(run: Run, named: NamedExpression[], scope: Scope): Promise<Fields> {
  const entries: [string, Value][] = [];
  for (const { name, value } of named) entries.push([name, await compute(run, value, scope)]);
  return Object.fromEntries(entries);
}
