import { isJsonObject, type JsonObject } from "./loose_json.ts";

/**
 * Converts a schema for strict function calling, where every object is closed and requires all of its keys. Returns
 * `undefined` for a schema that leaves part of a value open, as `Json` or a recursive type does.
 */
export function strictSchema(schema: JsonObject): JsonObject | undefined {
  return isClosed(schema) ? requireAll(schema) as JsonObject : undefined;
}

function isClosed(schema: unknown): boolean {
  if (!isJsonObject(schema)) return false;
  const { type, anyOf, items, properties, required } = schema;
  if (Array.isArray(anyOf)) return anyOf.every(isClosed);
  if (type === "array") return isClosed(items);
  if (type !== "object") return type !== undefined;
  if (!isJsonObject(properties) || !Array.isArray(required) || schema.additionalProperties !== false) return false;
  return Object.entries(properties).every(([key, each]) =>
    isClosed(each) && (required.includes(key) || isNullable(each))
  );
}

/** An optional key can be made required only if it may be `null`. */
function isNullable(schema: unknown): boolean {
  const { type, anyOf } = schema as JsonObject;
  return type === "null" || (Array.isArray(anyOf) && anyOf.some(isNullable));
}

function requireAll(schema: unknown): unknown {
  const { anyOf, items, properties, ...rest } = schema as JsonObject;
  if (Array.isArray(anyOf)) return { ...rest, anyOf: anyOf.map(requireAll) };
  if (items) return { ...rest, items: requireAll(items) };
  if (!properties) return rest;
  const entries = Object.entries(properties).map(([key, each]) => [key, requireAll(each)]);
  return { ...rest, properties: Object.fromEntries(entries), required: Object.keys(properties) };
}
