import { isObject } from "../../core/json/is_object.ts";
import { objectOf } from "./protocol.ts";

/** The arguments that a schema marks with `x-mcp-header`, which the stateless revision repeats as headers over HTTP. */
export function paramHeaders(schema: unknown, args: unknown): [name: string, value: string][] {
  return markedParams(schema, args).flatMap(([name, value]) => value === undefined ? [] : [[name, encode(`${value}`)]]);
}

/** Whether a request's headers match its marked arguments, with no header for an argument that is absent. */
export function paramHeadersAgree(schema: unknown, args: unknown, headers: Headers): boolean {
  return markedParams(schema, args).every(([name, value]) => headerSays(headers.get(name), value));
}

/** Whether a header holds `value`, as it is or in the protocol's encoding. */
export function headerSays(header: string | null, value: unknown): boolean {
  if (header === null || value === undefined) return header === null && value === undefined;
  if (typeof value === "number") return Number(header) === value;
  return header === encode(`${value}`) || header === inBase64(`${value}`);
}

function markedParams(schema: unknown, value: unknown): [name: string, value: unknown][] {
  const { properties, "x-mcp-header": name } = objectOf(schema);
  if (typeof name === "string" && /^[\w!#$%&'*+.^`|~-]+$/.test(name)) {
    return [[`Mcp-Param-${name}`, ["string", "number", "boolean"].includes(typeof value) ? value : undefined]];
  }
  return Object.entries(objectOf(properties))
    .flatMap(([key, part]) => markedParams(part, isObject(value) ? value[key] : undefined));
}

function encode(text: string): string {
  return /^[!-~]([ -~]*[!-~])?$/.test(text) && !text.startsWith("=?base64?") ? text : inBase64(text);
}

function inBase64(text: string): string {
  return `=?base64?${new TextEncoder().encode(text).toBase64()}?=`;
}
