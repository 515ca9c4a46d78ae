import { blocksOf, flatten } from "../air/flatten.ts";
import type { Air, Callable, Node, Ref, Statement, Tool } from "../air/model.ts";
import { isCallable, Program, targetsOf } from "../air/program.ts";

export interface UnapprovedCall {
  tool: Tool;
  caller: Callable;
  /** The call, the failure rule, or the agent that may choose the tool. */
  node: Node;
}

interface Summary {
  /** Whether every path that returns from this callable has passed an approval. */
  approves: boolean;
  /** The calls that can come before any approval. */
  early: { target: Ref; node: Node }[];
}

/**
 * The calls that reach a tool which requires `human_approval` with no approval on the way. A path starts at a trigger's
 * strategy or at a declaration that no other calls.
 */
export function unapprovedCalls(air: Air): UnapprovedCall[] {
  const program = new Program(air);
  if (!program.all("tool").some(needsApproval)) return [];
  const callables = air.declarations.filter(isCallable);
  const callers = new Map(callables.map(({ ref }) => [ref, new Set<Callable>()]));
  for (const caller of callables) for (const target of calledBy(caller)) callers.get(target)!.add(caller);
  const summaries = summariseAll(callables, callers);

  const reached = new Set([
    ...program.all("trigger").map(({ target_ref }) => target_ref),
    ...roots(program, callables, callers),
  ]);
  const found: UnapprovedCall[] = [];
  for (const ref of reached) {
    for (const { target, node } of summaries.get(ref)!.early) {
      const callee = program.callable(target);
      if (callee.kind !== "tool") reached.add(target);
      else if (needsApproval(callee)) found.push({ tool: callee, caller: program.callable(ref), node });
    }
  }
  return found;
}

function needsApproval({ requires, approval }: Tool): boolean {
  return requires.includes("human_approval") && approval === null;
}

function calledBy(callable: Callable): Ref[] {
  if (!("body" in callable)) return targetsOf(callable);
  const calls = flatten(callable.body).flatMap((statement) => "target_ref" in statement ? [statement.target_ref] : []);
  return [...calls, ...callable.on_failure.flatMap((rule) => rule.fallback_ref ?? [])];
}

/** The callables that nothing else calls, plus one from each call cycle that none of those reaches. */
function roots(program: Program, callables: Callable[], callers: Map<Ref, Set<Callable>>): Ref[] {
  const covered = new Set<Ref>();
  const uncalled = callables.filter((each) => callers.get(each.ref)!.values().every((caller) => caller === each));
  return [...uncalled, ...callables].flatMap(({ ref }) => {
    if (covered.has(ref)) return [];
    const below = new Set([ref]);
    for (const each of below) {
      covered.add(each);
      for (const target of calledBy(program.callable(each))) if (!covered.has(target)) below.add(target);
    }
    return [ref];
  });
}

/** Iterates to a fixed point: when a callable turns out to approve, its callers may too, so they are read again. */
function summariseAll(callables: Callable[], callers: Map<Ref, Set<Callable>>): Map<Ref, Summary> {
  const summaries = new Map<Ref, Summary>();
  const pending = new Set(callables);
  for (const callable of pending) {
    pending.delete(callable);
    const summary = summarise(callable, (ref) => summaries.get(ref)?.approves ?? false);
    const isNews = summary.approves && !summaries.get(callable.ref)?.approves;
    summaries.set(callable.ref, summary);
    if (isNews) callers.get(callable.ref)!.forEach((caller) => pending.add(caller));
  }
  return summaries;
}

function summarise(callable: Callable, approves: (ref: Ref) => boolean): Summary {
  if (!("body" in callable)) {
    return { approves: false, early: targetsOf(callable).map((target) => ({ target, node: callable })) };
  }
  const early: Summary["early"] = [];
  let returnsUnapproved = false;

  // Each of these returns whether a path that enters without an approval can also leave without one.
  const passesBlock = (statements: Statement[]): boolean => statements.every(passes);
  const passesAny = (blocks: Statement[][]): boolean => blocks.map(passesBlock).includes(true);
  function passes(statement: Statement): boolean {
    switch (statement.kind) {
      case "call":
      case "parallel": {
        early.push({ target: statement.target_ref, node: statement });
        // The callee may fail before it asks anybody, and a parallel over an empty list asks nobody.
        const passesByFailure = passesAny(blocksOf(statement));
        return passesByFailure || statement.kind === "parallel" || !approves(statement.target_ref);
      }
      case "give":
        returnsUnapproved = true;
        return false;
      case "stop":
      case "fail":
      case "next":
        return false;
      case "if":
      case "match":
        return passesAny(blocksOf(statement));
      case "for":
        return passesAny([statement.body, []]);
      case "while": {
        const { condition, carries } = statement;
        passesBlock(statement.body);
        return !(carries && condition.kind === "literal" && condition.value === true);
      }
      case "approval":
        passesAny(blocksOf(statement));
        return false;
      default:
        return true;
    }
  }

  if (passesBlock(callable.body)) returnsUnapproved = true;
  for (const rule of callable.on_failure) {
    if (rule.fallback_ref === null) continue;
    early.push({ target: rule.fallback_ref, node: rule });
    if (!approves(rule.fallback_ref)) returnsUnapproved = true;
  }
  return { approves: !returnsUnapproved, early };
}
