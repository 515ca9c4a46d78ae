import type { Fields, Node, Value } from "../../air/model.ts";
import { placeOf } from "../../air/refs.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { isObject } from "../../json/is_object.ts";

// Run-time type checks on operands. The compiler has checked them all, but an AIR file can be edited afterwards.

export function asText(value: Value | undefined, node: Node): string {
  return typeof value === "string" ? value : illTyped(node);
}

export function asNumber(value: Value | undefined, node: Node): number {
  return typeof value === "number" ? value : illTyped(node);
}

export function asBoolean(value: Value | undefined, node: Node): boolean {
  return typeof value === "boolean" ? value : illTyped(node);
}

export function asList(value: Value | undefined, node: Node): Value[] {
  return Array.isArray(value) ? value : illTyped(node);
}

export function fieldOf(value: Value, name: string, node: Node): Value {
  return isObject(value) && Object.hasOwn(value, name) ? (value as Fields)[name]! : illTyped(node);
}

export function illTyped(node: Node): never {
  throw new ToubaError("InvalidAir", "a value here is missing, or is not of the type that is needed", {
    help: "compile the source again",
    place: placeOf(node),
  });
}
