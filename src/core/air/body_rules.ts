import type * as Air from "./model.ts";
import * as is from "./shape_rules.ts";
import { FAILURE_FAMILIES } from "../errors/family.ts";
import { MAX_AIR_NESTING } from "../limits.ts";
import { BUILTINS, takesCount } from "./builtins.ts";
import { isPlainObject } from "./is_plain_object.ts";
import { BINARY_OPERATORS, DISTINCT_FROM, FAILURE_CODE } from "./model.ts";
import { isCallable, type Program } from "./program.ts";
import type { ShapeRule } from "./shape_rules.ts";
import { BUILTIN_TYPES } from "./types.ts";

const LOWER = "[a-z_]\\w*";
export const MODULE = `${LOWER}(?:\\.${LOWER})*`;
const QUALIFIED = `${MODULE}/[A-Z]\\w*`;
const TYPE = new RegExp(
  `^(?:list:|optional:){0,${MAX_AIR_NESTING}}(?:${BUILTIN_TYPES.join("|")}|(type:${QUALIFIED}))$`,
);

export const text: ShapeRule = is.satisfying((value) => typeof value === "string", "a string");
export const name: ShapeRule = is.matching(new RegExp(`^${LOWER}$`), "a lower-case name");
export const at: ShapeRule = is.matching(/^\w[\w/]*\.tb:[1-9]\d{0,9}:[1-9]\d{0,9}$/, 'a position such as "a/b.tb:3:5"');

/** A well-formed ref of one of these kinds, declared or not. */
export function ref(...kinds: string[]): ShapeRule {
  return is.matching(new RegExp(`^(?:${kinds.join("|")}):${QUALIFIED}$`), `the ref of a ${kinds.join(" or ")}`);
}

/**
 * A ref of one of these kinds that the AIR declares. The target's kind needs no check, because each declaration is
 * already checked against its own ref.
 */
export function declared(...kinds: string[]): ShapeRule {
  return is.linked<Air.Ref>(ref(...kinds), undeclared);
}

function undeclared(target: Air.Ref, program: Program): string | undefined {
  return program.find(target) ? undefined : `names ${target}, which is not declared`;
}

export const callable: ShapeRule = declared("function", "tool", "skill", "strategy", "agent");

export const type: ShapeRule = is.refined<Air.TypeRef>(is.matching(TYPE, "a type"), (written, walk) => {
  const named = TYPE.exec(written)![1];
  if (named) walk.later((program) => undeclared(named, program));
});

export const literal: ShapeRule = (value, walk) => {
  if (Array.isArray(value)) literals(value, walk);
  else if (isPlainObject(value)) Object.keys(value).forEach((key) => walk.enter("*", value[key], literal));
  else if (value !== null && typeof value !== "string" && typeof value !== "boolean" && !Number.isFinite(value)) {
    walk.refuse("must be a JSON value");
  }
};
const literals = is.many(literal);

export const approvalPolicy: ShapeRule = is.exactly({
  role: is.orAbsent(text),
  exclude_signers: is.orAbsent(is.many(text)),
  timeout_ms: is.orAbsent(is.atLeast(1)),
  distinct_from: is.orAbsent(is.wordOf(DISTINCT_FROM)),
});

/** An object with a `kind`, a position and these keys. */
export function node(rules: Record<string, ShapeRule>): ShapeRule {
  return is.exactly({ kind: text, at, ...rules });
}

const expression: ShapeRule = (value, walk) => anyExpression(value, walk);
const expressions = is.many(expression);
export const namedExpressions = is.distinct(is.exactly({ name, value: expression }), "name");

const builtin = node({ name: is.wordOf(BUILTINS), arguments: expressions, type_ref: type });

const anyExpression = is.byKind(
  {
    literal: node({ value: literal }),
    name: node({ name }),
    field: node({ target: expression, path: is.many(name) }),
    unary: node({ operator: is.wordOf(["not", "-"]), operand: expression }),
    chain: node({
      first: expression,
      steps: is.many(is.exactly({ at, operator: is.wordOf(BINARY_OPERATORS), operand: expression, type_ref: type })),
    }),
    builtin: is.refined<Air.Expression & { kind: "builtin" }>(builtin, (call, walk) => {
      if (!takesCount(call.name, call.arguments.length)) {
        walk.refuse(`gives ${call.name} the wrong number of arguments`);
      }
    }),
    json: node({ value: expression, type_ref: type }),
    template: node({ parts: expressions }),
    list: node({ items: expressions }),
    comprehension: node({ item: expression, variable: name, collection: expression, filter: is.orNull(expression) }),
    record: is.linked(node({ type_ref: type, fields: namedExpressions }), wrongFields),
    copy: is.linked(node({ type_ref: type, source: expression, fields: namedExpressions }), wrongFields),
  } satisfies Record<Air.Expression["kind"], ShapeRule>,
);

function wrongFields(built: Air.Expression & { kind: "record" | "copy" }, program: Program): string | undefined {
  const type = program.types.of(built.type_ref);
  const matches = type.kind === "record" && areAmong(built.fields, type.fields) &&
    (built.kind === "copy" || built.fields.length === type.fields.length);
  return matches ? undefined : `does not match ${built.type_ref}`;
}

function wrongArguments(call: Air.Call | Air.Parallel, program: Program): string | undefined {
  const callee = program.find(call.target_ref);
  if (call.arguments === null || !callee || !isCallable(callee)) return undefined;
  if (call.arguments.length === callee.takes.length && areAmong(call.arguments, callee.takes)) return undefined;
  return `does not pass exactly what ${callee.ref} takes`;
}

export function areAmong(given: { name: string }[], slots: { name: string }[]): boolean {
  const known = new Set(slots.map((slot) => slot.name));
  return given.every((each) => known.has(each.name));
}

export const block: ShapeRule = is.many((value, walk) => anyStatement(value, walk));

const interactionRef = is.matching(/^interaction:[\w:./]+$/, "the ref of an interaction");

const on_failure = is.orAbsent(is.distinct(
  is.exactly({ at, family: is.wordOf(FAILURE_FAMILIES), failure_as: is.orNull(name), body: block }),
  "family",
));
const carries = is.orAbsent(is.distinct(is.exactly({ name, type_ref: type, value: expression }), "name"));

const anyStatement = is.byKind(
  {
    bind: node({ name, type_ref: type, value: expression }),
    call: is.linked(
      node({ target_ref: callable, arguments: is.orNull(namedExpressions), into: is.orNull(name), on_failure }),
      wrongArguments,
    ),
    parallel: is.linked(
      node({
        target_ref: callable,
        variable: name,
        collection: expression,
        arguments: namedExpressions,
        max_concurrency: is.atLeast(1),
        max_items: is.atLeast(0),
        into: is.orNull(name),
        on_failure,
      }),
      wrongArguments,
    ),
    give: node({ value: is.orNull(expression) }),
    stop: node({}),
    fail: node({ code: is.matching(FAILURE_CODE, "a failure's code"), message: expression }),
    if: node({
      branches: is.many(is.exactly({ condition: expression, present_as: is.orNull(name), body: block })),
      otherwise: block,
    }),
    match: node({ subject: expression, cases: is.distinct(is.exactly({ member: name, body: block }), "member") }),
    for: node({ variable: name, collection: expression, carries, body: block }),
    while: node({ condition: expression, carries, body: block }),
    next: node({ values: namedExpressions }),
    wait: node({ ms: expression }),
    now: node({ into: name }),
    show: node({ ref: interactionRef, message: expression }),
    ask: node({ ref: interactionRef, prompt: expression, into: name }),
    approval: node({
      mode: is.wordOf(["approve", "review"]),
      ref: is.matching(/^approval:[\w:./]+$/, "the ref of an approval"),
      context: expression,
      policy: approvalPolicy,
      excluded: is.orAbsent(expression),
      into: name,
      on_rejected: is.orNull(block),
      on_expired: is.orNull(block),
    }),
  } satisfies Record<Air.Statement["kind"], ShapeRule>,
);
