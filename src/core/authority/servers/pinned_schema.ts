import { dereference, format, type OutputUnit, type Schema, type SchemaDraft, validate } from "@cfworker/json-schema";
import { RE2JS } from "re2js";
import type { ValueFault } from "../../air/check_value.ts";
import { asText } from "../../json/as_text.ts";
import { isObject } from "../../json/is_object.ts";
import { isTooDeep } from "../../json/is_too_deep.ts";
import { mapSchemas } from "../../json/map_schemas.ts";
import { formatPath } from "../../json/path.ts";
import { withDoubles } from "../../json/with_doubles.ts";
import { MAX_NESTING } from "../../limits.ts";

/** References that each lead to two more take exponential time. No ordinary schema needs this many for one call. */
const MAX_REFERENCES = 500_000;
const PATTERN = "pattern ";
const TYPES: unknown[] = ["array", "boolean", "integer", "null", "number", "object", "string"];
const LISTS = ["allOf", "anyOf", "enum", "oneOf", "required"];

/**
 * Validates arguments against a server's own schema. The server validates them too, so this refuses only what it is
 * sure of: a part of the schema that is broken, or cannot be checked in linear time, is left to the server.
 */
export function compilePinnedSchema(pinned: unknown): (args: unknown) => ValueFault | undefined {
  let check: ((args: unknown) => OutputUnit[]) | undefined;
  // Arguments are checked when a run starts and again at the gate. Values are immutable, so the result is cached.
  const valid = new WeakSet<object>();
  return (args) => {
    if (!isObject(args)) return { path: [], message: "the arguments must be an object", help: "send them by name" };
    if (valid.has(args)) return undefined;
    if (isTooDeep(args)) {
      return {
        path: [],
        message: `the arguments are nested more than ${MAX_NESTING} levels deep`,
        help: "flatten them",
      };
    }
    try {
      // The validator cannot handle long integers, and the schema's own numbers are doubles anyway.
      const errors = (check ??= compile(pinned))(withDoubles(args));
      if (errors.length > 0) return describe(errors);
      valid.add(args);
      return undefined;
    } catch {
      const help = "send less, in well-formed text; the tool's schema may also refer to itself without end";
      return { path: [], message: "the arguments cannot be validated", help };
    }
  };
}

function compile(pinned: unknown): (args: unknown) => OutputUnit[] {
  const schema = mapSchemas(mapSchemas(isObject(pinned) ? pinned : {}, dropUnsure), relax) as Schema;
  const draft = draftOf(asText(schema.$schema));
  let followed = 0;
  const lookup = new Proxy(referencesOf(schema), {
    get(schemas, uri: string): unknown {
      if (++followed > MAX_REFERENCES) throw new RangeError("too many references");
      return schemas[uri] ?? true;
    },
  });
  return (args) => {
    followed = 0;
    return validate(args, schema, draft, lookup).errors;
  };
}

function referencesOf(schema: Schema): Record<string, Schema | boolean> {
  try {
    return dereference(schema);
  } catch {
    return {};
  }
}

/** Once its bounds are relaxed, a schema of draft 4 reads as one of draft 7. */
function draftOf(dialect: string): SchemaDraft {
  return /draft-0[467]/.test(dialect) ? "7" : "2020-12";
}

/** Drops the keywords that are malformed, such as the `"maximum": null` that many serialisers write for an absent one. */
function dropUnsure(schema: Record<string, unknown>): void {
  for (const [keyword, value] of Object.entries(schema)) {
    const isBadList = LISTS.includes(keyword) && !(Array.isArray(value) && value.length > 0);
    if (isBadList || (value === null && keyword !== "const" && keyword !== "default")) delete schema[keyword];
  }
  const { properties, type, multipleOf, not } = schema;
  if (isObject(properties)) { for (const name of Object.keys(properties)) properties[name] ??= true; }
  if (![type].flat().every((each) => TYPES.includes(each))) delete schema.type;
  if (multipleOf === 0) delete schema.multipleOf;
  // To relax what `not` holds would refuse more, and not less.
  if (not && /"(\$ref|default|format|oneOf|pattern|patternProperties)":/.test(JSON.stringify(not))) delete schema.not;
}

function relax(schema: Record<string, unknown>): void {
  const { properties, required, pattern } = schema;
  if (Array.isArray(required) && isObject(properties)) {
    const hasDefault = (key: string): boolean => isObject(properties[key]) && "default" in properties[key];
    schema.required = required.filter((key) => !hasDefault(key));
  }
  // `format` is dropped, since validators disagree on it. Its slot is reused to match `pattern` in linear time.
  schema.format = typeof pattern === "string" ? formatFor(pattern) : undefined;
  delete schema.pattern;
  if ("patternProperties" in schema) {
    for (const keyword of ["patternProperties", "additionalProperties", "unevaluatedProperties"]) {
      delete schema[keyword];
    }
  }
  // Draft 4 and OpenAPI 3.0 write an exclusive bound as a flag beside it, and servers do so under any draft's name.
  for (const [bound, exclusive] of [["minimum", "exclusiveMinimum"], ["maximum", "exclusiveMaximum"]] as const) {
    if (typeof schema[exclusive] === "boolean") schema[exclusive] = schema[exclusive] ? schema[bound] : undefined;
  }
  // Alternatives that differed only by what was relaxed would now both match.
  if ("oneOf" in schema && !("anyOf" in schema)) [schema.anyOf, schema.oneOf] = [schema.oneOf, undefined];
  if (schema.nullable === true) allowNull(schema);
}

/** OpenAPI 3.0 writes `nullable` beside a type, a list of values, alternatives or a reference. */
function allowNull(schema: Record<string, unknown>): void {
  const { type, enum: values, anyOf, allOf, $ref } = schema;
  if (type !== undefined) schema.type = [type, "null"].flat();
  if (Array.isArray(values)) schema.enum = [...values, null];
  if (!anyOf && !allOf && !$ref) return;
  schema.anyOf = [{ anyOf, allOf, $ref }, { type: "null" }];
  delete schema.allOf;
  delete schema.$ref;
}

/** Registers a pattern as a format. Returns `undefined` for one that needs backtracking, such as a lookahead. */
function formatFor(pattern: string): string | undefined {
  try {
    const compiled = RE2JS.compile(RE2JS.translateRegExp(pattern));
    // Regex engines disagree on which non-ASCII letters, digits and spaces a class such as `\w` holds.
    const isDisputed = (text: string): boolean => /\\[wdsb]/i.test(pattern) && /\P{ASCII}/u.test(text);
    format[PATTERN + pattern] = (text) => isDisputed(text) || compiled.matcher(text).find();
    return PATTERN + pattern;
  } catch {
    return undefined;
  }
}

/** The validator reports every schema on the way to a fault. The deepest one is the most specific. */
function describe(errors: OutputUnit[]): ValueFault {
  const depthOf = ({ instanceLocation }: OutputUnit): number => instanceLocation.split("/").length;
  const isLeaf = ({ keywordLocation }: OutputUnit, index: number): boolean =>
    !errors[index + 1]?.keywordLocation.startsWith(`${keywordLocation}/`) && errors[index + 1]?.keyword !== "false";
  const deepest = errors.filter(isLeaf).reduce((best, each) => depthOf(each) > depthOf(best) ? each : best);
  const path = deepest.instanceLocation.split("/").slice(1)
    .map((step) => decodeURI(step).replaceAll("~1", "/").replaceAll("~0", "~"))
    .map((step) => /^\d+$/.test(step) ? Number(step) : step);
  const what = deepest.keyword === "false"
    ? "no such argument is allowed"
    : deepest.error.replace(`format "${PATTERN}`, 'the pattern "').replace(/^Instance /, "it ").replace(/\.$/, "");
  const subject = path.length === 0 ? "the arguments" : formatPath(path);
  return { path, message: `${subject}: ${what}`, help: "follow the tool's input schema" };
}
