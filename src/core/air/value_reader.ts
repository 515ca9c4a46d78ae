import { nearest } from "../errors/nearest.ts";
import { formatPath, type JsonPath } from "../json/path.ts";
import { describeUnknown, type SecretFinder } from "../json/unknown_key.ts";
import { MAX_NESTING } from "../limits.ts";
import { brokenConstraint } from "./broken_constraint.ts";
import { isCalendarDay } from "./calendar.ts";
import { isPlainObject } from "./is_plain_object.ts";
import { APPROVAL, formatType } from "./refs.ts";
import type { Type, TypedField, TypeOf } from "./types.ts";

/** Why a value is not of its type. It never quotes the value. */
export interface ValueFault {
  path: JsonPath;
  /** A whole clause: `request.limit must be an Int`. */
  message: string;
  help: string;
}

/**
 * A type error that is returned up through a value. Each container adds its own step to the path, so no path is built
 * for a valid value.
 */
export class Violation {
  constructor(private readonly problem: string, private readonly help: string, private readonly path: JsonPath = []) {}

  under(...steps: JsonPath): Violation {
    return new Violation(this.problem, this.help, [...steps, ...this.path]);
  }

  /** `root` is what the message calls the whole value. */
  describe(root: string): ValueFault {
    const { path, problem, help } = this;
    const subject = path.length === 0 ? root : `${typeof path[0] === "number" ? "item " : ""}${formatPath(path)}`;
    return { path, message: `${subject} ${problem}`, help };
  }
}

export interface ReadingRules {
  /** Whether `null`, an absent key and a bare value are also Optionals. */
  plain: boolean;
  /** Leaves out the keys that a record does not declare, which are otherwise refused. */
  dropUnknown?: boolean;
  /** Lets an error name an unknown field, provided that the guard finds no secret in the name. */
  guard?: SecretFinder;
}

const MAX_NAMES_SHOWN = 12;
const USE_TEXT = "a number this large loses digits: declare it as Text and send it in quotes";
const OPTIONAL_FORMS = 'write {"present": false} or {"present": true, "value": …}';
const TOO_DEEP = new Violation(
  `is nested more than ${MAX_NESTING} levels deep`,
  "flatten the data, and remove any cycle",
);
const NONE = Object.freeze({ present: false });

/** A placeholder for a member that is checked separately. It is accepted as any type. */
export const CHECKED = Object.freeze({});

/**
 * Checks JSON against a type. Each method returns a Violation, or the value in the runtime's representation. The value
 * is copied only if that representation differs from the input.
 */
export class ValueReader {
  constructor(private readonly rules: ReadingRules) {}

  value(type: Type, json: unknown, depth: number): unknown {
    if (json === CHECKED) return json;
    switch (type.kind) {
      case "list":
        return this.#list(type, json, depth);
      case "optional":
        return this.#optional(type, json, depth);
      case "record":
        return this.#fields(type.fields, type.ref === APPROVAL ? asWholeApproval(json) : json, depth);
      case "json":
        return checkJson(json, depth) ?? json;
      default:
        return checkScalar(type, json) ?? json;
    }
  }

  /** Starts at depth -1, because the object that holds a call's arguments does not count towards their nesting. */
  arguments(takes: TypedField[], json: unknown): unknown {
    return this.#fields(takes, json, -1);
  }

  #fields(fields: TypedField[], json: unknown, depth: number): unknown {
    if (!isPlainObject(json)) return new Violation("must be an object", expectedFields(fields));
    if (depth >= MAX_NESTING) return TOO_DEEP;
    const names = namesIn(fields);
    let differs = false;
    for (const key in json) {
      if (names.has(key)) continue;
      if (!this.rules.dropUnknown) return unknownField(key, fields, this.rules.guard);
      differs = true;
    }
    const values: unknown[] = [];
    for (const { name, type, constraints } of fields) {
      const isGiven = Object.hasOwn(json, name);
      if (!isGiven && !(this.rules.plain && type.kind === "optional")) return missingField(name, type);
      const value = this.value(type, isGiven ? json[name] : null, depth + 1);
      if (value instanceof Violation) return value.under(name);
      const broken = brokenConstraint(constraints, value);
      if (broken) {
        return new Violation(broken, "correct the value, or loosen the field's constraint in its type", [name]);
      }
      if (value !== json[name]) differs = true;
      values.push(value);
    }
    return differs ? Object.fromEntries(fields.map(({ name }, index) => [name, values[index]])) : json;
  }

  #list({ ref, item }: TypeOf<"list">, json: unknown, depth: number): unknown {
    if (!Array.isArray(json)) return new Violation(`must be a ${formatType(ref)}`, "write its items between [ and ]");
    if (depth >= MAX_NESTING) return TOO_DEEP;
    let copy: unknown[] | undefined;
    for (let index = 0; index < json.length; index++) {
      const value = this.value(item, json[index], depth + 1);
      if (value instanceof Violation) return value.under(index);
      if (value !== json[index]) (copy ??= [...json])[index] = value;
    }
    return copy ?? json;
  }

  #optional(type: TypeOf<"optional">, json: unknown, depth: number): unknown {
    const { plain } = this.rules;
    if (!plain && !isOptional(json)) return new Violation(`must be an ${formatType(type.ref)}`, OPTIONAL_FORMS);
    if (depth >= MAX_NESTING) return TOO_DEEP;
    if (json === null || json === undefined) return NONE;
    if (!isOptional(json) || (plain && isBareRecord(type.value, json))) {
      const value = this.value(type.value, json, depth + 1);
      return value instanceof Violation ? value : { present: true, value };
    }
    if (!json.present) return json;
    const value = this.value(type.value, json.value, depth + 1);
    if (value instanceof Violation) return value.under("value");
    return value === json.value ? json : { present: true, value };
  }
}

/** Fills in `decided_by` and `decided_at`, which an Approval stored in an older journal may lack. */
function asWholeApproval(json: unknown): unknown {
  return isPlainObject(json) && !("decided_by" in json) ? { decided_at: NONE, ...json, decided_by: NONE } : json;
}

/** Whether `value` has one of the two forms in which a program holds an Optional. */
export function isOptional(value: unknown): value is { present: boolean; value?: unknown } {
  if (!isPlainObject(value) || typeof value.present !== "boolean") return false;
  const size = Object.keys(value).length;
  return value.present ? size === 2 && Object.hasOwn(value, "value") : size === 1;
}

/**
 * Whether an object that looks like an Optional is really a record with a field named `present`. If the object were a
 * wrapper around that record, its `value` would have a `present` key too.
 */
function isBareRecord(type: Type, { present, value }: { present: boolean; value?: unknown }): boolean {
  if (!present || type.kind !== "record" || !namesIn(type.fields).has("present")) return false;
  return !isPlainObject(value) || !Object.hasOwn(value, "present");
}

function checkScalar(
  type: TypeOf<"text" | "int" | "float" | "boolean" | "date" | "enum">,
  json: unknown,
): Violation | undefined {
  switch (type.kind) {
    case "text":
      return typeof json === "string" ? undefined : new Violation("must be Text", "write it in double quotes");
    case "boolean":
      return typeof json === "boolean" ? undefined : new Violation("must be a Boolean", "write true or false");
    case "int":
      if (Number.isSafeInteger(json)) return undefined;
      return typeof json === "number" && Math.abs(json) > Number.MAX_SAFE_INTEGER
        ? new Violation(`must be an Int within ±${Number.MAX_SAFE_INTEGER}`, USE_TEXT)
        : new Violation("must be an Int", "write a whole number, without quotes");
    case "float":
      if (Number.isFinite(json)) return undefined;
      return typeof json === "number"
        ? new Violation("must be a finite Float", USE_TEXT)
        : new Violation("must be a Float", "write a number, without quotes");
    case "date":
      if (typeof json === "string" && isCalendarDay(json)) return undefined;
      return new Violation("must be a Date", 'write a real calendar day as "YYYY-MM-DD"');
    case "enum": {
      if (namesIn(type.members).has(json as string)) return undefined;
      const near = typeof json === "string" ? nearest(json, type.members) : undefined;
      const help = near ? `did you mean "${near}"?` : `write one of ${quoted(type.members)}`;
      return new Violation(`must be a member of ${type.name}`, help);
    }
  }
}

/** The error gives no path inside the value, because its keys are data and may be secret. */
function checkJson(json: unknown, depth: number): Violation | undefined {
  if (json === null || typeof json === "string" || typeof json === "boolean" || Number.isFinite(json)) return undefined;
  if (!Array.isArray(json) && !isPlainObject(json)) {
    return new Violation("must be Json", "give only null, booleans, finite numbers, strings, arrays and plain objects");
  }
  if (depth >= MAX_NESTING) return TOO_DEEP;
  for (const part of Array.isArray(json) ? json : Object.values(json)) {
    const violation = checkJson(part, depth + 1);
    if (violation) return violation;
  }
  return undefined;
}

function unknownField(key: string, fields: TypedField[], guard: SecretFinder | undefined): Violation {
  const near = nearest(key, namesIn(fields));
  const field = guard ? describeUnknown("field", key, guard) : "an unknown field";
  return new Violation(`has ${field}`, near ? `did you mean "${near}"?` : expectedFields(fields));
}

function missingField(name: string, type: Type): Violation {
  const forms = type.kind === "optional" ? `: ${OPTIONAL_FORMS}` : "";
  return new Violation(`lacks the field ${name}`, `add "${name}", of type ${formatType(type.ref)}${forms}`);
}

const nameSets = new WeakMap<object, Set<string>>();

/** The names of a type's fields or members, as a set that is made once. */
function namesIn(list: (string | TypedField)[]): Set<string> {
  if (!nameSets.has(list)) nameSets.set(list, new Set(list.map((each) => typeof each === "string" ? each : each.name)));
  return nameSets.get(list)!;
}

function expectedFields(fields: TypedField[]): string {
  if (fields.length === 0) return "it takes no field: write {}";
  return `write an object with exactly ${quoted(fields.map(({ name }) => name))}`;
}

function quoted(names: string[]): string {
  const shown = names.slice(0, MAX_NAMES_SHOWN).map((name) => `"${name}"`).join(", ");
  return names.length > MAX_NAMES_SHOWN ? `${shown} and ${names.length - MAX_NAMES_SHOWN} more` : shown;
}
