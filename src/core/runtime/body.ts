import type * as Air from "../air/model.ts";
import type { Expression, Fields, Statement, Value } from "../air/model.ts";
import { placeOf } from "../air/refs.ts";
import { errorLabel, join, type Label, labelError, outer, whole } from "../authority/trust/labels.ts";
import { ToubaError } from "../errors/touba_error.ts";
import { MAX_FOR_TURNS, MAX_WHILE_TURNS } from "../limits.ts";
import { awaitDecision } from "./approvals.ts";
import { attempt } from "./attempt.ts";
import { approvalRecord, timeRecord } from "./builtin_records.ts";
import { type CallScope, type Invoke, runCall, runParallel } from "./calls.ts";
import { explicitFailure, failureRecord } from "./explicit_failure.ts";
import { compute } from "./expressions/compute.ts";
import { asBoolean, asList, asNumber, asText, fieldOf, illTyped } from "./expressions/operands.ts";
import type { Scope } from "./expressions/scope.ts";
import type { Frame } from "./frame.ts";
import { publicText } from "./gate/outcome.ts";
import { Halt } from "./halt.ts";
import { ask, show } from "./interactions.ts";
import { traceFailure } from "./result.ts";
import { leakGuard, type Run } from "./run.ts";
import type { Site } from "./trace.ts";
import { wait } from "./wait.ts";

interface Labelled {
  value: Value;
  label?: Label;
}

/** How a block was left before its end: by `give`, or by `next` with the carried values that change. */
type Exit = { given: Labelled } | { next: Map<string, Labelled> } | undefined;

const STEPS_BETWEEN_YIELDS = 64;
let stepsTaken = 0;

/** The statements of one invocation of a function, a skill or a strategy. */
export class Body implements CallScope {
  #last: Labelled = { value: null };

  constructor(
    readonly run: Run,
    readonly frame: Frame,
    private readonly routine: Air.Routine,
    readonly invoke: Invoke,
  ) {}

  /** `isGiven` is false when the body ran off its end, and the value is the last that a statement produced. */
  async execute(scope: Scope): Promise<{ value: Value; isGiven: boolean }> {
    const exit = await this.#block(this.routine.body, scope);
    if (exit && "next" in exit) return illTyped(this.routine);
    const { value, label } = exit?.given ?? this.#last;
    this.frame.resultLabel = label;
    return { value, isGiven: exit !== undefined };
  }

  async #block(statements: Statement[], scope: Scope): Promise<Exit> {
    for (const statement of statements) {
      if (++stepsTaken % STEPS_BETWEEN_YIELDS === 0) await this.run.clock.yieldIfDue();
      this.run.clock.check();
      try {
        const overBudget = this.run.budget.charge("max_steps");
        if (overBudget) throw overBudget;
        const exit = await this.#statement(statement, scope);
        if (exit) return exit;
      } catch (thrown) {
        throw thrown instanceof ToubaError ? thrown.at(placeOf(statement)) : thrown;
      }
    }
    return undefined;
  }

  async #statement(statement: Statement, scope: Scope): Promise<Exit> {
    const { run, frame } = this;
    switch (statement.kind) {
      case "bind":
        return this.#produce(await this.#labelled(statement.value, scope), statement.name, scope);
      case "call":
      case "parallel":
        return await this.#call(statement, scope);
      case "give":
        return { given: statement.value ? await this.#labelled(statement.value, scope) : { value: null } };
      case "stop":
        throw new Halt("stopped", "explicit_stop");
      case "fail": {
        const { value, label } = await this.#labelled(statement.message, scope);
        const message = publicText(leakGuard(run), asText(value, statement));
        throw labelError(explicitFailure(this.routine, statement.code, message), label);
      }
      case "if":
        return await this.#if(statement, scope);
      case "match":
        return await this.#match(statement, scope);
      case "for":
        return await this.#for(statement, scope);
      case "while":
        return await this.#while(statement, scope);
      case "next": {
        const next = new Map<string, Labelled>();
        for (const { name, value } of statement.values) next.set(name, await this.#labelled(value, scope));
        return { next };
      }
      case "wait": {
        const ms = asNumber(await compute(run, statement.ms, scope), statement);
        return void await wait(run, frame, this.#site(statement), Math.max(0, ms));
      }
      case "now":
        return this.#produce({ value: await this.#now() }, statement.into, scope);
      case "show": {
        const text = asText(await this.#disclosed(statement.message, scope), statement);
        return void await show(run, frame, this.#site(statement), statement.ref, text);
      }
      case "ask": {
        const prompt = asText(await this.#disclosed(statement.prompt, scope), statement);
        const value = await ask(run, frame, this.#site(statement), statement.ref, prompt);
        return this.#produce({ value }, statement.into, scope);
      }
      case "approval":
        return await this.#approval(statement, scope);
    }
  }

  #produce(produced: Labelled, name: string | null, scope: Scope): undefined {
    this.#last = produced;
    if (name !== null) scope.set(name, produced.value, produced.label);
  }

  async #call(node: Air.Call | Air.Parallel, scope: Scope): Promise<Exit> {
    const call = (): Promise<Value> =>
      node.kind === "call" ? runCall(this, node, scope) : runParallel(this, node, scope);
    const ending = node.on_failure ? await attempt(this.frame, call) : { value: await call() };
    if ("error" in ending) return await this.#catch(node, ending.error, scope);
    return this.#produce({ value: ending.value, label: this.frame.resultLabel }, node.into, scope);
  }

  async #catch({ on_failure, into }: Air.Call | Air.Parallel, error: ToubaError, scope: Scope): Promise<Exit> {
    const clause = on_failure?.find(({ family }) => family === error.family);
    if (!clause) throw error;
    const site = this.#site(clause);
    traceFailure(this.run.trace, site, error);
    this.run.trace.emit("failure_caught", site, { failure_family: clause.family, runtime_error_code: error.code });

    const inner = scope.child();
    if (clause.failure_as !== null) inner.set(clause.failure_as, failureRecord(error), errorLabel(error));
    const exit = await this.#block(clause.body, inner);
    if (exit || into === null) return exit;
    // A handler block that falls through must have assigned the result's variable itself.
    const value = inner.get(into);
    if (value === undefined) return illTyped(clause);
    scope.set(into, value, inner.labelOfName(into));
    return undefined;
  }

  async #if({ branches, otherwise }: Air.If, scope: Scope): Promise<Exit> {
    for (const { condition, present_as, body } of branches) {
      const tested = await compute(this.run, condition, scope);
      if (present_as === null) {
        if (asBoolean(tested, condition)) return await this.#block(body, scope.child());
      } else if (asBoolean(fieldOf(tested, "present", condition), condition)) {
        const value = fieldOf(tested, "value", condition);
        return await this.#block(body, scope.with(present_as, value, scope.labelOf(condition)));
      }
    }
    return await this.#block(otherwise, scope.child());
  }

  async #match({ subject, cases }: Air.Match, scope: Scope): Promise<Exit> {
    const value = await compute(this.run, subject, scope);
    const chosen = cases.find(({ member }) => member === value) ?? illTyped(subject);
    return await this.#block(chosen.body, scope.child());
  }

  async #for(loop: Air.For, scope: Scope): Promise<Exit> {
    const limit = this.run.spec.max_loop_iterations ?? MAX_FOR_TURNS;
    const { value: items, label } = await this.#labelled(loop.collection, scope);
    await this.#startCarrying(loop, scope);
    for (const [turn, item] of asList(items, loop.collection).entries()) {
      if (turn === limit) throw tooManyTurns(limit);
      const inner = turnScope(loop, scope, outer(label)).with(loop.variable, item, label);
      const exit = endTurn(await this.#block(loop.body, inner), scope);
      if (exit) return exit;
    }
    return undefined;
  }

  async #while(loop: Air.While, scope: Scope): Promise<Exit> {
    // A `while` that carries no value cannot change its own condition, so it gets a much lower limit.
    const limit = this.run.spec.max_loop_iterations ?? (loop.carries ? MAX_FOR_TURNS : MAX_WHILE_TURNS);
    await this.#startCarrying(loop, scope);
    for (let turn = 0; asBoolean(await compute(this.run, loop.condition, scope), loop.condition); turn++) {
      if (turn === limit) throw tooManyTurns(limit);
      const inner = turnScope(loop, scope, whole(scope.labelOf(loop.condition))).child();
      const exit = endTurn(await this.#block(loop.body, inner), scope);
      if (exit) return exit;
    }
    return undefined;
  }

  async #startCarrying({ carries = [] }: Air.For | Air.While, scope: Scope): Promise<void> {
    for (const carry of carries) {
      const { value, label } = await this.#labelled(carry.value, scope);
      scope.set(carry.name, value, label);
    }
  }

  /** The built-in record `Time`. It is journaled, so a replay reads the same instant. */
  async #now(): Promise<Fields> {
    const { ms } = await this.frame.journal.once(this.frame.nextKey(), () => ({ ms: this.run.time.now() }), "batched");
    return timeRecord(ms);
  }

  async #approval(node: Air.Approval, scope: Scope): Promise<Exit> {
    const context = await this.#disclosed(node.context, scope);
    const excluded = node.excluded &&
      [await this.#disclosed(node.excluded, scope)].flat().map((each) => asText(each, node));
    const request = {
      ref: node.ref,
      context,
      policy: { ...node.policy, ...excluded && { exclude_signers: excluded } },
    };
    const answer = await awaitDecision(this.run, this.frame, this.#site(node), request);
    this.#produce({ value: approvalRecord(answer) }, node.into, scope);
    if (answer.decision === "approved") return undefined;
    const exit = await this.#block(node[`on_${answer.decision}`] ?? [], scope.child());
    if (exit) return exit;
    throw new Halt("stopped", `human_approval_${answer.decision}`);
  }

  #site(node: Air.Node): Site {
    return { key: this.frame.nextKey(), ref: this.routine.ref, node };
  }

  async #labelled(expression: Expression, scope: Scope): Promise<Labelled> {
    return { value: await compute(this.run, expression, scope), label: scope.labelOf(expression) };
  }

  /** A value that is about to be shown to whoever started the run. */
  #disclosed(expression: Expression, scope: Scope): Promise<Value> {
    this.frame.disclose(scope.labelOf(expression));
    return compute(this.run, expression, scope);
  }
}

/**
 * Whoever controls the number of iterations also controls any count or total. So inside the loop, a carried value
 * inherits the label of the iteration count, `turns`. A value that `next` only selects keeps its own label.
 */
function turnScope({ carries }: Air.For | Air.While, scope: Scope, turns: Label): Scope {
  if (!carries || !turns) return scope;
  const inner = scope.child();
  for (const { name } of carries) inner.set(name, scope.get(name)!, join(scope.labelOfName(name), turns));
  return inner;
}

/** Stores the values that `next` carries in the scope around the loop. Only `give` leaves the loop. */
function endTurn(exit: Exit, scope: Scope): Exit {
  if (!exit || "given" in exit) return exit;
  for (const [name, { value, label }] of exit.next) scope.set(name, value, label);
  return undefined;
}

function tooManyTurns(limit: number): ToubaError {
  return new ToubaError("LoopIterationLimitExceeded", `a loop would turn more than ${limit} times`, {
    help: "end it sooner, or raise --max-loop-iterations",
    facts: { allowed: limit },
  });
}
