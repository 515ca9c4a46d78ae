import type { Call, Callable, Fields, Node, Parallel, Value } from "../air/model.ts";
import { nameOf } from "../air/refs.ts";
import { join, type Label, labelError, outer, recordLabel } from "../authority/trust/labels.ts";
import { ToubaError } from "../errors/touba_error.ts";
import { isCatchable } from "./attempt.ts";
import { compute, computeAll } from "./expressions/compute.ts";
import { asList } from "./expressions/operands.ts";
import type { Scope } from "./expressions/scope.ts";
import { capped } from "./expressions/weigh.ts";
import type { Frame } from "./frame.ts";
import { Halt } from "./halt.ts";
import { branchStartedKey } from "./journal_keys.ts";
import type { Run } from "./run.ts";

export interface Invocation {
  callee: Callable;
  args: Fields;
  /** The label of the arguments, as one record. */
  label?: Label;
  node: Node;
  /** Set when the compiler did not type the arguments, as in a bare call. */
  unchecked?: boolean;
}

/** Calls a declaration, and leaves the label of its result in `caller.resultLabel`. */
export type Invoke = (run: Run, caller: Frame, invocation: Invocation) => Promise<Value>;

/** Where a statement makes its calls from. */
export interface CallScope {
  run: Run;
  frame: Frame;
  invoke: Invoke;
}

/** Builds a call that takes each argument from the variable of the same name. A later check reports missing ones. */
export function byName(callee: Callable, scope: Scope, node: Node): Invocation {
  const names = callee.takes.map(({ name }) => name).filter((name) => scope.get(name) !== undefined);
  const args = Object.fromEntries(names.map((name) => [name, scope.get(name)!]));
  return {
    callee,
    args,
    label: recordLabel(names.map((name) => [name, scope.labelOfName(name)])),
    node,
    unchecked: true,
  };
}

export async function runCall({ run, frame, invoke }: CallScope, node: Call, scope: Scope): Promise<Value> {
  const callee = run.host.program.callable(node.target_ref);
  if (node.arguments === null) return await invoke(run, frame, byName(callee, scope, node));
  const args = await computeAll(run, node.arguments, scope);
  return await invoke(run, frame, { callee, args, label: scope.labelOfAll(node.arguments), node });
}

export async function runParallel({ run, frame, invoke }: CallScope, node: Parallel, scope: Scope): Promise<Value> {
  const callee = run.host.program.callable(node.target_ref);
  const items = asList(await compute(run, node.collection, scope), node.collection);
  const itemLabel = scope.labelOf(node.collection);
  if (items.length > node.max_items) throw labelError(tooManyItems(node, items.length), outer(itemLabel));

  const key = frame.nextKey();
  const branches: Frame[] = [];
  const outcomes = await frame.journal.fanOut({
    key,
    count: items.length,
    concurrency: node.max_concurrency,
    branch: async (index, journal) => {
      branches[index] = frame.branch(key, index, journal);
      await run.clock.yieldIfDue();
      const inner = scope.with(node.variable, items[index]!, itemLabel);
      const args = await computeAll(run, node.arguments, inner);
      return await invoke(run, branches[index], { callee, args, label: inner.labelOfAll(node.arguments), node });
    },
  });
  const lastSigned = branches.findLast((branch) => branch.previousSigner !== frame.previousSigner);
  frame.previousSigner = (lastSigned ?? frame).previousSigner;

  const ends: unknown[] = outcomes.flatMap((outcome) => outcome.status === "rejected" ? [outcome.reason] : []);
  if (ends.length === 0) {
    frame.resultLabel = branches.reduce((label, branch) => join(label, branch.resultLabel), outer(itemLabel));
    return capped(outcomes.map((each) => (each as PromiseFulfilledResult<Value>).value), node);
  }
  // A branch may end without writing any record, and a replay must still know that it had started.
  await frame.journal.once(branchStartedKey(key, outcomes.length - 1), () => "started");
  if (!ends.every(isCatchable)) frame.forbidFallback();
  throw endOfAll(run, ends);
}

/** Picks one error to stand for all the branches that ended early. Retrying it retries every one of them. */
function endOfAll({ retryable, failedRounds }: Run, ends: unknown[]): unknown {
  // A failure takes precedence over a pause, so that nobody is asked to approve part of a list that has already failed.
  const first = ends.find((end) => !(end instanceof Halt && end.isPause)) ?? ends[0];
  if (!(first instanceof ToubaError)) return first;
  const failures = ends.filter((end) => end instanceof ToubaError);
  for (const keys of [retryable, failedRounds]) {
    if (keys.has(first)) keys.set(first, failures.flatMap((failure) => keys.get(failure) ?? []));
  }
  return first;
}

function tooManyItems({ target_ref, max_items }: Parallel, count: number): ToubaError {
  const message = `parallel ${nameOf(target_ref)} has ${count} items, and its max_items is ${max_items}`;
  return new ToubaError("ParallelItemLimitExceeded", message, { help: "pass fewer items, or raise max_items" });
}
