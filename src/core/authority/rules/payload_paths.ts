/**
 * Paths into a payload. A path is field names joined by dots, and `$` is the root. It goes through a list to each of
 * its items (a last `*` stops at the items themselves) and through an Optional to its value.
 */
import { isOptional } from "../../air/check_value.ts";
import type { Program } from "../../air/program.ts";
import { BOOLEAN } from "../../air/refs.ts";
import type { Type, TypedField } from "../../air/types.ts";
import { nearest } from "../../errors/nearest.ts";
import { isObject } from "../../json/is_object.ts";

/** The value of a path that meets an absent Optional or an empty list, or in plain JSON a `null` or a missing key. */
export const ABSENT = Symbol("absent");
/** The value of a path that names something which the payload does not have. */
export const NOWHERE = Symbol("nowhere");

/** A cache that stays small, because paths come only from manifests. Callers must not change the arrays. */
const parsed = new Map<string, string[]>();

export function stepsOf(path: string): string[] {
  let steps = parsed.get(path);
  if (!steps) parsed.set(path, steps = path.split(".").filter((step, index) => index > 0 || step !== "$"));
  return steps;
}

/** Returns every value that a path leads to, at least one. A server's payloads are plain JSON, with no Optionals. */
export function valuesAt(payload: unknown, path: string, isPlainJson: boolean): unknown[] {
  const found: unknown[] = [];
  function visit(value: unknown, steps: string[]): void {
    // A field comes first, so that a record that merely looks like an Optional is still checked.
    if (isObject(value) && visitFields(value, steps)) return;
    if (isPlainJson && value === null) found.push(ABSENT);
    else if (!isPlainJson && isOptional(value)) visit(value.present ? value.value : ABSENT, steps);
    else if (steps.length === 0 || value === ABSENT) found.push(value);
    else if (!Array.isArray(value)) found.push(isPlainJson && isObject(value) && steps[0] !== "*" ? ABSENT : NOWHERE);
    else if (value.length === 0) found.push(ABSENT);
    else for (const item of value) visit(item, steps[0] === "*" ? steps.slice(1) : steps);
  }

  /** A key may itself hold dots, so every way to read the next steps as one key counts. */
  function visitFields(object: Record<string, unknown>, steps: string[]): boolean {
    const before = found.length;
    for (let length = 1; length <= steps.length; length++) {
      const key = length === 1 ? steps[0]! : steps.slice(0, length).join(".");
      if (Object.hasOwn(object, key)) visit(object[key], steps.slice(length));
    }
    return found.length > before;
  }
  visit(payload, stepsOf(path));
  return found;
}

export interface PathError {
  /** Completes a sentence that begins with the path. */
  problem: string;
  help: string;
}

/** Follows a path through types, the way `valuesAt` follows it through values. Any path goes on inside a Json. */
export function typeAt(program: Program, root: TypedField[] | Type, path: string): TypedField[] | Type | PathError {
  let reached = root;
  for (const step of stepsOf(path)) {
    const next = follow(program, reached, step);
    if ("problem" in next) return next;
    reached = next;
  }
  return reached;
}

function follow(program: Program, from: TypedField[] | Type, step: string): Type | PathError {
  if (Array.isArray(from)) return fieldNamed(from, step);
  switch (from.kind) {
    case "json":
      return from;
    case "optional":
      if (step === "present") return program.types.of(BOOLEAN);
      return step === "value" ? from.value : follow(program, from.value, step);
    case "list":
      return step === "*" ? from.item : follow(program, from.item, step);
    default:
      return fieldNamed(from.kind === "record" ? from.fields : [], step);
  }
}

function fieldNamed(fields: TypedField[], wanted: string): Type | PathError {
  const found = fields.find(({ name }) => name === wanted);
  if (found) return found.type;
  const names = fields.map(({ name }) => name);
  const near = nearest(wanted, names);
  const known = names.length > 0 ? `the names there are ${names.join(", ")}` : "nothing there has fields: shorten it";
  return { problem: "names a field that does not exist", help: near ? `did you mean "${near}"?` : known };
}
