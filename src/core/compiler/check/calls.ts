import type { Call, NamedExpression, Parallel, TypeRef } from "../../air/model.ts";
import { listOf } from "../../air/refs.ts";
import { PARALLEL_BOUNDS } from "../syntax/parse_details.ts";
import type { Token } from "../syntax/scanner.ts";
import type * as Tree from "../syntax/tree.ts";
import { listed } from "../wording.ts";
import { type BodyScope, type CheckBlock, merge } from "./body.ts";
import { wholeNumber } from "./constants.ts";
import { distinct } from "./distinct.ts";
import type { CallableEntity } from "./entities.ts";
import { checkCollection, checkExpression } from "./expressions.ts";
import { checkCatches } from "./failures.ts";
import { checkMayCall } from "./permissions.ts";
import { failed } from "./scope.ts";
import { parameterType } from "./signatures.ts";
import { describe, fits, UNKNOWN, UNTYPED } from "./types.ts";

type Written = Tree.Details & { target: Token };

export function checkCall(call: Tree.StatementOf<"call">, body: BodyScope, checkBlock: CheckBlock): Call {
  const callee = resolveCallee(call, body);
  const isPlain = call.arguments.length === 0 && !call.into;
  const isBare = isPlain && callee?.kind !== "agent" && callee?.kind !== "strategy";
  if (isBare && callee) warnOfBareArguments(call.target, callee, body);
  const args = isBare ? null : checkArguments(call, callee, body);
  // The result of a call with neither `with` nor `into` is checked at run time, unless its type is declared.
  const catches = checkEnding(call, isPlain ? callee?.gives ?? UNKNOWN : resultOf(callee), body, checkBlock);
  const at = body.namespace.at(call.span);
  return {
    kind: "call",
    at,
    target_ref: callee?.ref ?? "",
    arguments: args,
    into: call.into?.text ?? null,
    ...catches,
  };
}

export function checkParallel(
  parallel: Tree.StatementOf<"parallel">,
  body: BodyScope,
  checkBlock: CheckBlock,
): Parallel {
  const { span, each, into } = parallel;
  const { report } = body;
  body.refuseInFunction(
    span,
    "FunctionNotPure",
    "a function cannot use parallel",
    "use a for loop, or make this a skill",
  );
  const bounds = new Map(parallel.bounds.map((bound) => [bound.name.text, bound]));
  for (const clause of ["each", ...PARALLEL_BOUNDS]) {
    if (clause === "each" ? each : bounds.has(clause)) continue;
    const example = clause === "each" ? "each item in items" : `${clause} 10`;
    body.lacks(span, "MissingParallelClause", `this parallel lacks ${clause}`, `add a line such as: ${example}`);
  }
  const [max_concurrency = 1, max_items = 1] = PARALLEL_BOUNDS.map((name) =>
    bounds.has(name) ? wholeNumber(bounds.get(name)!, 1, "InvalidParallelLimit", report) : undefined
  );
  const callee = resolveCallee(parallel, body);
  const { node: collection, item } = each ? checkCollection(each.collection, body) : { ...failed(span), item: UNKNOWN };
  const args = body.block(() => {
    if (each) body.define(each.variable, item);
    return checkArguments(parallel, callee, body);
  });
  const catches = checkEnding(parallel, listOf(resultOf(callee)), body, checkBlock);
  return {
    kind: "parallel",
    at: body.namespace.at(span),
    target_ref: callee?.ref ?? "",
    variable: each?.variable.text ?? "",
    collection,
    arguments: args,
    max_concurrency,
    max_items,
    into: into?.text ?? null,
    ...catches,
  };
}

/** Checks the ways in which a call can continue: with its result, or from the end of an `on failure` block. */
function checkEnding(
  call: Tree.StatementOf<"call" | "parallel">,
  result: TypeRef,
  body: BodyScope,
  checkBlock: CheckBlock,
): Pick<Call, "on_failure"> {
  const { clauses, flows } = checkCatches(call, result, body, checkBlock);
  body.produce(result, call.span, call.into);
  body.flow = merge([body.flow, ...flows]);
  return clauses.length > 0 ? { on_failure: clauses } : {};
}

function resultOf(callee: CallableEntity | undefined): TypeRef {
  return callee ? callee.gives ?? UNTYPED : UNKNOWN;
}

function resolveCallee({ target, arguments: args, into }: Written, body: BodyScope): CallableEntity | undefined {
  const callee = body.namespace.callable(target);
  if (!callee) return undefined;
  body.report.charge(target, callee.ref.length + callee.takes.size + callee.memories.size);
  checkMayCall(body.owner, callee, target, body.report);
  if (callee.kind !== "agent" || callee.gives !== null || (args.length === 0 && !into)) return callee;
  const message = `${target.text} has no gives, so a call to it has no with and no into`;
  body.report.error(target, "EnrichedAgentCallBlocked", message, `declare what ${target.text} takes and gives`);
  return undefined;
}

/** Checks each `with` line against the parameter that it names. Missing arguments are not reported here. */
export function checkGivenArguments(
  written: Tree.Named[],
  callee: CallableEntity | undefined,
  body: BodyScope,
): NamedExpression[] {
  const { report } = body;
  return [...distinct(written, "DuplicateCallArgument", report)].map(([name, argument]) => {
    const wanted = parameterType(callee, argument.name, "UnknownCallArgument", report);
    return { name, value: body.require(checkExpression(argument.value, body), wanted, `${name} is`) };
  });
}

function checkArguments(
  { target, arguments: written }: Written,
  callee: CallableEntity | undefined,
  body: BodyScope,
): NamedExpression[] {
  const args = checkGivenArguments(written, callee, body);
  const given = new Set(args.map(({ name }) => name));
  const missing = [...callee?.takes.keys() ?? []].filter((name) => !given.has(name) && !body.unread.has(name));
  if (missing.length > 0) {
    const message = `this call to ${target.text} lacks ${listed(missing, "and")}`;
    body.report.error(target, "MissingExplicitCallArgument", message, `add under it: with ${missing[0]} as VALUE`);
  }
  return args;
}

/** The language checks a bare call at run time, so one that is sure to fail gets only a warning. */
function warnOfBareArguments(target: Token, callee: CallableEntity, body: BodyScope): void {
  for (const [name, wanted] of callee.takes) {
    const type = body.typeOf(name);
    if (type === undefined ? body.unread.has(name) : type === UNTYPED || fits(type, wanted)) continue;
    const found = type === undefined ? "there is no value of that name here" : `here it is ${describe(type)}`;
    const message = `${target.text} takes ${name} as ${describe(wanted)}, and ${found}`;
    return body.report.warn(target, "BareCallArgumentMismatch", message, `add under it: with ${name} as VALUE`);
  }
}
