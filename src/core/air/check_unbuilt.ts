import type { JsonVisitor } from "../json/walk.ts";
import { BOOLEAN } from "./refs.ts";
import { type Type, type TypedField, withoutOptionals } from "./types.ts";
import { CHECKED, type ValueReader, Violation } from "./value_reader.ts";

/**
 * A list or object that the walk is inside. `type` is absent if any value is allowed, or if the type can only be
 * checked once the whole value is known.
 */
interface Open {
  type: Type | undefined;
  /** The index or key of the member being visited. */
  step: number | string;
  /** An object's members so far, with `CHECKED` in place of nested lists and objects. Items of a list are not kept. */
  parts: Record<string, unknown> | undefined;
}

const PRESENT: Type = { kind: "boolean", ref: BOOLEAN };

/**
 * Checks a call's arguments against their types while they are still text, in memory that does not grow with their
 * size. Whatever it rejects, `reader` would reject too. It is only a first pass: it does not check the length of a
 * list, for example.
 */
export function checkUnbuilt(
  reader: ValueReader,
  takes: TypedField[],
  walk: (visitor: JsonVisitor) => void,
): Violation | undefined {
  const root: Type = { kind: "record", ref: "", name: "", fields: takes };
  const open: Open[] = [];

  function check(type: Type | undefined, json: unknown, depth = open.length): void {
    const read = type && reader.value(type, json, 0);
    if (read instanceof Violation) throw read.under(...open.slice(0, depth).map(({ step }) => step));
  }

  /** Records a member in its container, and returns the type that it should have. */
  function meet(part: unknown): Type | undefined {
    const parent = open.at(-1);
    if (!parent) return root;
    if (typeof parent.step === "number") parent.step++;
    else if (parent.parts) parent.parts[parent.step] = part;
    return parent.type && typeOfPart(parent.type, parent.step);
  }

  try {
    walk({
      open(container): void {
        const expected = meet(CHECKED);
        const type = expected && isDecidable(expected) ? expected : undefined;
        const isList = Array.isArray(container);
        const mayFit = isList
          ? type && withoutOptionals(type).kind === "list"
          : type?.kind === "record" || type?.kind === "optional";
        if (!mayFit) check(type, container);
        open.push({ type, step: isList ? -1 : "", parts: isList || !type ? undefined : Object.create(null) });
      },
      key(name): void {
        const parent = open.at(-1)!;
        parent.step = name;
        if (parent.type && !typeOfPart(parent.type, name)) check(parent.type, { [name]: CHECKED }, open.length - 1);
      },
      literal: (value) => check(meet(value), value),
      close(): void {
        const { type, parts } = open.pop()!;
        if (parts) check(type, parts);
      },
    });
    return undefined;
  } catch (thrown) {
    if (thrown instanceof Violation) return thrown;
    throw thrown;
  }
}

/**
 * Whether a value of this type can be checked one key at a time. An optional record with a field named `present` or
 * `value` cannot, since those keys may belong to the Optional or to the record.
 */
function isDecidable(type: Type): boolean {
  const bare = withoutOptionals(type);
  if (bare.kind === "json") return false;
  return bare === type || bare.kind !== "record" ||
    bare.fields.every(({ name }) => name !== "present" && name !== "value");
}

function typeOfPart(type: Type, step: number | string): Type | undefined {
  if (type.kind === "list") return typeof step === "number" ? type.item : undefined;
  if (type.kind === "record") return type.fields.find(({ name }) => name === step)?.type;
  if (type.kind !== "optional") return undefined;
  if (step === "present") return PRESENT;
  return step === "value" ? type.value : typeOfPart(type.value, step);
}
