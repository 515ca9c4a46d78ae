import { isObject } from "../../../core/json/is_object.ts";
import { MAX_NESTING, MAX_VALUE_ITEMS, MAX_VALUE_TEXT } from "../../../core/limits.ts";

export type Schema = Record<string, unknown>;

/** Thrown for a part of a schema that the language cannot express. The message names the part and gives the reason. */
export class Inexpressible extends Error {}

/** A schema with its references followed, and `null` taken out of its alternatives. */
export interface Plain {
  /** Where the type is defined, which is the same object for every reference to it. */
  definition: Schema;
  /** The definition, with the keywords that were written beside the references to it. */
  keywords: Schema;
  isNullable: boolean;
}

/** The keywords of JSON Schema that restrict a value. Any other is an annotation, which validators pass over. */
const ASSERTIONS = new Set(
  `type enum const properties required additionalProperties patternProperties propertyNames minProperties maxProperties
  dependencies dependentRequired dependentSchemas unevaluatedProperties items prefixItems additionalItems contains
  minContains maxContains unevaluatedItems minItems maxItems uniqueItems minLength maxLength pattern minimum maximum
  exclusiveMinimum exclusiveMaximum multipleOf allOf anyOf oneOf not if then else $ref $dynamicRef $recursiveRef`
    .split(/\s+/),
);

const DIGITS = ["^[0-9]+$", "^\\d+$"];

export function simplify(root: unknown, schema: unknown, where: string, depth = 0): Plain {
  if (!isObject(schema)) throw new Inexpressible(`${where} has no type`);
  if (depth > MAX_NESTING) throw new Inexpressible(`${where} refers to nothing but itself`);
  const link = ["$ref", "allOf", "anyOf", "oneOf"].find((keyword) => keyword in schema);
  if (link === undefined) return withoutNull(schema);

  const { [link]: target, ...beside } = schema;
  const choices = link === "$ref" ? [follow(root, target, where)] : [target].flat();
  const real = choices.filter((choice) => link === "allOf" || !(isObject(choice) && choice.type === "null"));
  if (real.length !== 1) throw new Inexpressible(`${where} may be of several types (${link})`);
  const inner = simplify(root, real[0], where, depth + 1);
  const clash = Object.keys(beside).find((keyword) => ASSERTIONS.has(keyword) && keyword in inner.keywords);
  if (clash) throw new Inexpressible(`${where} has ${clash} both in and beside ${link}`);
  const isNullable = inner.isNullable || real.length < choices.length;
  const isAltered = Object.keys(beside).some((keyword) => ASSERTIONS.has(keyword));
  return { definition: isAltered ? schema : inner.definition, keywords: { ...inner.keywords, ...beside }, isNullable };
}

/** Refuses a schema that restricts its values by any keyword but these. */
export function refuseOthers(keywords: Schema, understood: string[], where: string): void {
  const other = Object.keys(keywords).find((keyword) =>
    ASSERTIONS.has(keyword) && keyword !== "type" && !understood.includes(keyword) &&
    !(keyword === "uniqueItems" && keywords.uniqueItems === false)
  );
  if (other) throw new Inexpressible(`${where} has ${other}, which the language cannot say`);
}

/** A string's constraints, as they follow a field's type. */
export function textConstraints(keywords: Schema, where: string): string[] {
  const isDigits = DIGITS.includes(keywords.pattern as string);
  refuseOthers(keywords, ["minLength", "maxLength", ...isDigits ? ["pattern"] : []], where);
  return [
    ...isDigits ? ['format "digits"'] : [],
    ...length(keywords.minLength, keywords.maxLength, MAX_VALUE_TEXT, where),
  ];
}

export function listConstraints(keywords: Schema, where: string): string[] {
  refuseOthers(keywords, ["items", "minItems", "maxItems"], where);
  return length(keywords.minItems, keywords.maxItems, MAX_VALUE_ITEMS, where);
}

export function numberConstraints(keywords: Schema, where: string): string[] {
  const isWhole = keywords.type === "integer";
  refuseOthers(keywords, ["minimum", "maximum", ...isWhole ? ["exclusiveMinimum", "exclusiveMaximum"] : []], where);
  const read = (keyword: string, absent: number): number => {
    const bound = keywords[keyword] ?? absent;
    if (typeof bound === "number") return bound;
    throw new Inexpressible(`${where} has a ${keyword} that is no number`);
  };
  let [min, max] = [read("minimum", -Infinity), read("maximum", Infinity)];
  if (isWhole) {
    min = Math.max(Math.ceil(min), Math.floor(read("exclusiveMinimum", -Infinity)) + 1);
    max = Math.min(Math.floor(max), Math.ceil(read("exclusiveMaximum", Infinity)) - 1);
  }
  // A bound at the edge of the type's own range says nothing.
  const edge = isWhole ? Number.MAX_SAFE_INTEGER : Number.MAX_VALUE;
  const digits = (bound: number): string => {
    if (Math.abs(bound) <= Number.MAX_SAFE_INTEGER && !String(bound).includes("e")) return String(bound);
    throw new Inexpressible(`${where} has a bound that is too large or too small to write`);
  };
  return [...min > -edge ? [`min ${digits(min)}`] : [], ...max < edge ? [`max ${digits(max)}`] : []];
}

/** `length` needs both bounds, so a missing maximum becomes `cap`, which no value can exceed anyway. */
function length(least: unknown = 0, most: unknown, cap: number, where: string): string[] {
  if (least === 0 && most === undefined) return [];
  if (Number.isInteger(least) && Number.isInteger(most ?? cap)) {
    return [`length ${least}..${Math.min((most ?? cap) as number, cap)}`];
  }
  throw new Inexpressible(`${where} has a length that is no whole number`);
}

function withoutNull(definition: Schema): Plain {
  const keywords = { ...definition };
  const types = [definition.type].flat();
  const real = types.filter((type) => type !== "null");
  if (real.length === 1) keywords.type = real[0];
  const members = Array.isArray(definition.enum) ? definition.enum : undefined;
  if (members) keywords.enum = members.filter((member) => member !== null);
  const allowsNull = types.includes("null") || definition.type === undefined || definition.nullable === true;
  return { definition, keywords, isNullable: allowsNull && (members?.includes(null) ?? !("const" in definition)) };
}

function follow(root: unknown, ref: unknown, where: string): unknown {
  if (typeof ref !== "string" || !/^#(\/|$)/.test(ref)) throw new Inexpressible(`${where} refers to another document`);
  return ref.split("/").slice(1).reduce((parent, step) => {
    const key = step.replaceAll("~1", "/").replaceAll("~0", "~");
    if (parent instanceof Object && Object.hasOwn(parent, key)) return (parent as Schema)[key];
    throw new Inexpressible(`${where} refers to a definition that is not there`);
  }, root);
}
