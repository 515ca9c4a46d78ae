import { isObject } from "../../core/json/is_object.ts";
import { objectOf } from "./protocol.ts";

/** The arguments that a schema marks with `x-mcp-header`, which the stateless revision repeats as headers over HTTP. */
export function paramHeaders(schema: unknown, value: unknown): [name: string, value: string][] {
  const { properties, "x-mcp-header": name } = objectOf(schema);
  if (isObject(value)) {
    return Object.entries(objectOf(properties)).flatMap(([key, part]) => paramHeaders(part, value[key]));
  }
  if (typeof name !== "string" || !["string", "number", "boolean"].includes(typeof value)) return [];
  const text = String(value);
  const isPlain = /^[!-~]([ -~]*[!-~])?$/.test(text) && !text.startsWith("=?base64?");
  return [[`Mcp-Param-${name}`, isPlain ? text : `=?base64?${new TextEncoder().encode(text).toBase64()}?=`]];
}
