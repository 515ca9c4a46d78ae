import type { Place } from "../errors/diagnostic.ts";
import type { Node, Ref, TypeRef } from "./model.ts";

export const TEXT = "builtin:Text";
export const INT = "builtin:Int";
export const FLOAT = "builtin:Float";
export const BOOLEAN = "builtin:Boolean";
export const DATE = "builtin:Date";
export const JSON_TYPE = "builtin:Json";
export const APPROVAL = "builtin:Approval";
export const TIME = "builtin:Time";
export const FAILURE = "builtin:Failure";

export const SECRET_HANDLE = /^[A-Z][A-Z0-9_]*$/;

export function makeRef(kind: string, module: string, name: string): Ref {
  return `${kind}:${module}/${name}`;
}

/** `SearchDatasets` for `tool:examples.search/SearchDatasets`. */
export function nameOf(ref: Ref): string {
  return ref.slice(ref.lastIndexOf("/") + 1);
}

/** `examples.search` for `tool:examples.search/SearchDatasets` and for `module:examples.search`. */
export function moduleOf(ref: Ref): string {
  return ref.slice(ref.indexOf(":") + 1).split("/")[0]!;
}

/** `examples/search.tb` for `examples.search`. */
export function fileOfModule(module: string): string {
  return `${module.replaceAll(".", "/")}.tb`;
}

export function listOf(item: TypeRef): TypeRef {
  return `list:${item}`;
}

export function optionalOf(value: TypeRef): TypeRef {
  return `optional:${value}`;
}

/** The type of a list's items, or `undefined` for any other type. */
export function itemOf(type: TypeRef): TypeRef | undefined {
  return type.startsWith("list:") ? type.slice("list:".length) : undefined;
}

/** The type inside an Optional, or `undefined` for any other type. */
export function presentOf(type: TypeRef): TypeRef | undefined {
  return type.startsWith("optional:") ? type.slice("optional:".length) : undefined;
}

/** A type as source writes it: `List of Text`. */
export function formatType(type: TypeRef): string {
  return type
    .replace(/builtin:|type:.*\//, "")
    .replaceAll("list:", "List of ")
    .replaceAll("optional:", "Optional of ");
}

export function placeOf({ at }: Node): Place {
  const [file = "", line, column] = at.split(":");
  return { file, line: Number(line), column: Number(column) };
}
