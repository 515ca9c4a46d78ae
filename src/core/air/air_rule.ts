import { FAILURE_FAMILIES } from "../errors/family.ts";
import {
  approvalPolicy,
  areAmong,
  at,
  block,
  callable,
  declared,
  literal,
  MODULE,
  name,
  namedExpressions,
  node,
  ref,
  text,
  type,
} from "./body_rules.ts";
import { isPlainObject } from "./is_plain_object.ts";
import { CAPABILITIES, type Declaration, type FixedArguments, HTTP_METHODS, RUN_LIMITS } from "./model.ts";
import { SECRET_HANDLE } from "./refs.ts";
import * as is from "./shape_rules.ts";
import type { ShapeRule } from "./shape_rules.ts";

const bound = is.orAbsent(is.satisfying(Number.isFinite, "a number"));
const count = is.orAbsent(is.atLeast(0));

const field = is.exactly({
  at,
  name,
  type_ref: type,
  constraints: is.exactly({
    format: is.orAbsent(is.wordOf(["digits"])),
    min_length: count,
    max_length: count,
    min: bound,
    max: bound,
  }),
});

const signature = {
  description: is.orNull(text),
  takes: is.distinct(is.exactly({ name, type_ref: type }), "name"),
  gives: is.orNull(type),
  memories: is.many(is.exactly({ memory_ref: declared("memory"), access: is.wordOf(["read", "write"]) })),
};

const uses = is.distinct(callable);
const failureRule = is.exactly({ at, family: is.wordOf(FAILURE_FAMILIES), fallback_ref: is.orNull(callable) });

function routine(kind: string): ShapeRule {
  return node({ ref: ref(kind), ...signature, uses, body: block, on_failure: is.distinct(failureRule, "family") });
}

const fixedArguments = is.linked<FixedArguments>(
  is.exactly({ target_ref: callable, arguments: namedExpressions }),
  ({ target_ref, arguments: fixed }, program) =>
    areAmong(fixed, program.callable(target_ref).takes) ? undefined : `passes what ${target_ref} does not take`,
);

const literalArgument = is.exactly({ name, value: literal });
const payloadArgument = is.exactly({ name, payload_path: is.many(name) });
const triggerArgument: ShapeRule = (value, walk) =>
  (isPlainObject(value) && "payload_path" in value ? payloadArgument : literalArgument)(value, walk);

const declaration = is.byKind(
  {
    record: node({ ref: ref("type"), fields: is.distinct(field, "name") }),
    enum: node({ ref: ref("type"), members: is.distinct(name) }),
    memory: node({ ref: ref("memory") }),
    function: routine("function"),
    skill: routine("skill"),
    strategy: routine("strategy"),
    tool: node({
      ref: ref("tool"),
      ...signature,
      requires: is.distinct(is.wordOf(CAPABILITIES)),
      secrets: is.distinct(is.matching(SECRET_HANDLE, "a secret's handle")),
      approval: is.orNull(approvalPolicy),
    }),
    agent: node({
      ref: ref("agent"),
      ...signature,
      responsibility: text,
      uses,
      callable_by: is.distinct(ref("strategy", "agent")),
      fixed_arguments: is.orAbsent(is.distinct(fixedArguments, "target_ref")),
      human_review: is.orAbsent(is.wordOf([false])),
    }),
    trigger: node({
      ref: ref("trigger"),
      on: is.byKind({
        schedule: is.exactly({ kind: text, schedule: text }),
        request: is.exactly({ kind: text, method: is.wordOf(HTTP_METHODS), path: text }),
      }),
      target_ref: declared("strategy"),
      arguments: is.distinct(triggerArgument, "name"),
      limits: is.exactly({ max_runs_per_day: is.atLeast(1), timeout_ms: is.atLeast(1) }),
    }),
  } satisfies Record<Declaration["kind"], ShapeRule>,
);

/**
 * Validates everything that model.ts declares about an AIR. Names must be valid in the language, because they end up in
 * file paths and generated code.
 */
export const airRule: ShapeRule = is.exactly({
  air_version: text,
  module_ref: is.matching(new RegExp(`^module:${MODULE}$`), "the ref of a module"),
  limits: is.exactly(Object.fromEntries(RUN_LIMITS.map((limit) => [limit, count]))),
  declarations: is.distinct(declaration, "ref"),
});
