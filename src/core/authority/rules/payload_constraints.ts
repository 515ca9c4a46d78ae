import { brokenConstraint } from "../../air/broken_constraint.ts";
import { checkValue } from "../../air/check_value.ts";
import type { Parameter, TypeRef } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import { formatType } from "../../air/refs.ts";
import { type Type, type TypedField, withoutOptionals } from "../../air/types.ts";
import { isObject } from "../../json/is_object.ts";
import { isSame } from "../../json/is_same.ts";
import { isLongInteger } from "../../json/long_integer.ts";
import type { Manifest } from "../manifest/manifest.ts";
import type { Condition, PayloadRule } from "../manifest/rule_schema.ts";
import { ABSENT, NOWHERE, type PathError, typeAt, valuesAt } from "./payload_paths.ts";
import { isAtHost, isUnder } from "./rule_words.ts";

/** How to read a payload and the rules on it. */
export interface PayloadOptions {
  isPlainJson?: boolean;
  patterns?: Manifest["patterns"];
}

/**
 * Returns the first rule that a payload breaks. An absent value breaks none. A path that leads nowhere, or to a value
 * of the wrong kind for its rule, is a violation. The message never holds the value.
 */
export function checkPayload(
  rules: Condition,
  payload: unknown,
  { isPlainJson = false, patterns }: PayloadOptions = {},
): { path: string; message: string } | undefined {
  for (const [path, rule] of rules) {
    for (const value of valuesAt(payload, path, isPlainJson)) {
      const violation = value === ABSENT ? undefined : applyRule(rule, value, patterns);
      if (violation) return { path, message: `${path === "$" ? "the value" : path} ${violation}` };
    }
  }
  return undefined;
}

/** Whether any of the exempting conditions holds. Here an absent value satisfies only a rule marked `optional`. */
export function anyHolds(
  conditions: Condition[] | undefined,
  payload: unknown,
  { isPlainJson = false, patterns }: PayloadOptions,
): boolean {
  function holds(condition: Condition): boolean {
    for (const [path, rule] of condition) {
      for (const value of valuesAt(payload, path, isPlainJson)) {
        if (value === ABSENT ? !rule.optional : applyRule(rule, value, patterns) !== undefined) return false;
      }
    }
    return true;
  }
  return conditions !== undefined && conditions.some(holds);
}

/**
 * Returns the first rule that does not fit the type `root`, such as a misspelt path. A `null` root may be any value.
 */
export function checkRulePaths(
  program: Program,
  rules: Condition,
  root: Parameter[] | TypeRef | null,
): { path: string; message: string; help: string } | undefined {
  if (root === null) return undefined;
  const type = typeof root === "string" ? program.types.of(root) : program.types.fields(root);
  for (const [path, rule] of rules) {
    const reached = typeAt(program, type, path);
    const error = "problem" in reached ? reached : checkRuleType(program, rule, reached);
    if (error) return { path, message: `${path} ${error.problem}`, help: error.help };
  }
  return undefined;
}

type Kind = "text" | "number" | "boolean" | "list" | "record";
type Word = Exclude<keyof PayloadRule, "optional">;

const APPLIES_TO: Record<Word, Kind[]> = {
  non_empty: ["text", "list", "record"],
  max_length: ["text"],
  min: ["number"],
  max: ["number"],
  allowed_values: ["text", "number", "boolean"],
  min_items: ["list"],
  max_items: ["list"],
  pattern: ["text"],
  hosts: ["text"],
  under: ["text"],
};
const WORDS = Object.keys(APPLIES_TO) as Word[];

function unfitWord(rule: PayloadRule, kind: Kind | undefined): Word | undefined {
  return WORDS.find((word) => rule[word] !== undefined && rule[word] !== false && !APPLIES_TO[word].includes(kind!));
}

function applyRule(rule: PayloadRule, value: unknown, patterns: PayloadOptions["patterns"]): string | undefined {
  if (value === NOWHERE) return "is not in the payload";
  const unfit = unfitWord(rule, kindOfValue(value));
  if (unfit) return `is not a value that ${unfit} can judge`;
  const { non_empty, allowed_values, min, max, min_items, max_items, max_length, pattern, hosts, under } = rule;
  const text = value as string;
  if (non_empty && (isObject(value) ? Object.keys(value) : text).length === 0) return "must not be empty";
  if (allowed_values && !allowed_values.some((each) => isSame(each, value))) return "must be one of its allowed_values";
  const outOfBounds = brokenConstraint({ min, max, min_length: min_items, max_length: max_length ?? max_items }, value);
  if (outOfBounds) return outOfBounds;
  if (hosts && !isAtHost(hosts, text)) return "must be one URL or one mail address at one of its hosts";
  if (under && !under.some((folder) => isUnder(folder, text))) return "must be a path under one of its folders";
  if (pattern !== undefined && !patterns?.get(pattern)?.(text)) return "must match its pattern";
  return undefined;
}

function checkRuleType(program: Program, rule: PayloadRule, reached: TypedField[] | Type): PathError | undefined {
  const type = Array.isArray(reached) ? undefined : withoutOptionals(reached);
  if (type?.kind === "json") return undefined;
  const kind = type ? kindOfType(type) : "record";
  const unfit = unfitWord(rule, kind);
  if (unfit) {
    const fitting = WORDS.filter((word) => APPLIES_TO[word].includes(kind)).join(", ");
    const inside = kind === "list" ? ', or end the path with ".*" to judge each item' : "";
    return {
      problem: `is ${type ? `of type ${formatType(type.ref)}` : "the whole input"}, which ${unfit} cannot judge`,
      help: kind === "record" ? "name one of its fields in the path" : `use ${fitting}${inside}`,
    };
  }
  const stray = rule.allowed_values?.map((value) => checkValue(program, type!.ref, value)).find(Boolean);
  return stray && { problem: `has an allowed value that is not of type ${formatType(type!.ref)}`, help: stray.help };
}

function kindOfValue(value: unknown): Kind | undefined {
  if (typeof value === "string") return "text";
  if (typeof value === "number" || isLongInteger(value)) return "number";
  if (typeof value === "boolean") return "boolean";
  return Array.isArray(value) ? "list" : isObject(value) ? "record" : undefined;
}

function kindOfType({ kind }: Type): Kind {
  if (kind === "int" || kind === "float") return "number";
  return kind === "boolean" || kind === "list" || kind === "record" ? kind : "text";
}
