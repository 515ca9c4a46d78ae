/** The shape of a tool's arguments, read from its types or from its pinned schema. */

import type { Tool } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import { type TypedField, withoutOptionals } from "../../air/types.ts";
import { isObject } from "../../json/is_object.ts";
import { isServerTool } from "../servers/server_refs.ts";

/** An argument, or a field of one. The kind and the fields of a list are those of its items. */
export interface Parameter {
  name: string;
  /** How many lists lie around its values. */
  lists: number;
  kind: "text" | "boolean" | "other";
  /** A function, since a type may hold itself. */
  fields(): Parameter[];
}

type Schema = Record<string, unknown>;

export function parametersOf(program: Program, tool: Tool): Parameter[] {
  if (!isServerTool(tool)) return program.types.fields(tool.takes).map(ofField);
  const root = tool.pinned.inputSchema;
  return ofSchemas(root, alternativesOf(root, [root]));
}

function ofField({ name, type: declared }: TypedField): Parameter {
  let [type, lists] = [withoutOptionals(declared), 0];
  for (; type.kind === "list"; lists++) type = withoutOptionals(type.item);
  const item = type;
  const kind = item.kind === "boolean" ? "boolean" : item.kind === "text" || item.kind === "json" ? "text" : "other";
  return { name, lists, kind, fields: () => item.kind === "record" ? item.fields.map(ofField) : [] };
}

function ofSchemas(root: unknown, objects: Schema[]): Parameter[] {
  const properties = objects.flatMap(({ properties }) => isObject(properties) ? Object.entries(properties) : []);
  return [...Map.groupBy(properties, ([name]) => name)].map(([name, entries]) => {
    const own = alternativesOf(root, entries.map(([, schema]) => schema));
    const lists = own.filter(({ type }) => [type].flat().includes("array"));
    const all = [...own, ...alternativesOf(root, lists.map(({ items }) => items))];
    const types = all.flatMap(({ type }) => type ?? []).filter((type) => type !== "null" && type !== "array");
    const kind = types.length > 0 && types.every((type) => type === "boolean") ? "boolean" : "text";
    return { name, lists: lists.length > 0 ? 1 : 0, kind, fields: () => ofSchemas(root, all) };
  });
}

/** These schemas, and all that they refer to or are composed of. */
function alternativesOf(root: unknown, schemas: unknown[]): Schema[] {
  const found = new Set(schemas.filter(isObject));
  // A set's loop also visits what is added on the way.
  for (const { $ref, allOf, anyOf, oneOf } of found) {
    const steps = typeof $ref === "string" && $ref.startsWith("#") ? $ref.split("/").slice(1) : undefined;
    const referred = steps?.reduce((part, step) => isObject(part) ? part[step] : undefined, root);
    for (const each of [referred, allOf, anyOf, oneOf].flat().filter(isObject)) found.add(each);
  }
  return [...found];
}
