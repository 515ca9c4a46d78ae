import { isObject } from "./is_object.ts";

/** The keywords of JSON Schema that hold a schema or a list of them, and those that hold schemas by name. */
const APPLICATORS = `additionalItems additionalProperties allOf anyOf contains else if items not oneOf prefixItems
  propertyNames then unevaluatedItems unevaluatedProperties`.split(/\s+/);
const NAMED = ["$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"];

/**
 * Copies a JSON Schema, calling `edit` on each subschema, innermost first. Data is left alone: defaults, examples, and
 * properties that happen to be named like a keyword.
 */
export function mapSchemas(schema: unknown, edit: (copy: Record<string, unknown>) => void): unknown {
  if (Array.isArray(schema)) return schema.map((each) => mapSchemas(each, edit));
  if (!isObject(schema)) return schema;
  const copy = { ...schema };
  for (const keyword of APPLICATORS) if (keyword in copy) copy[keyword] = mapSchemas(copy[keyword], edit);
  for (const keyword of NAMED) {
    const named = copy[keyword];
    if (!isObject(named)) continue;
    copy[keyword] = Object.fromEntries(Object.entries(named).map(([name, each]) => [name, mapSchemas(each, edit)]));
  }
  edit(copy);
  return copy;
}
