import type { Parameter, TypeRef } from "./model.ts";
import type { Program } from "./program.ts";
import { type ValueFault, ValueReader, Violation } from "./value_reader.ts";

export { isOptional, type ValueFault } from "./value_reader.ts";

const EXACT = new ValueReader({ plain: false });

/**
 * The first reason why `value` is not a valid `type` in the runtime's own representation. For JSON from outside, use
 * `decodeValue`.
 */
export function checkValue(program: Program, type: TypeRef, value: unknown): ValueFault | undefined {
  const read = EXACT.value(program.types.of(type), value, 0);
  return read instanceof Violation ? read.describe("the value") : undefined;
}

/** As `checkValue`, for an object that holds exactly the parameters in `takes`. */
export function checkArguments(program: Program, takes: Parameter[], value: unknown): ValueFault | undefined {
  const read = EXACT.arguments(program.types.fields(takes), value);
  return read instanceof Violation ? read.describe("the input") : undefined;
}
