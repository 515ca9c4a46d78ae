import type { JsonDocument } from "../json/jsonc.ts";
import { checkUnbuilt } from "./check_unbuilt.ts";
import type { Fields, Parameter, TypeRef, Value } from "./model.ts";
import type { Program } from "./program.ts";
import { type ReadingRules, type ValueFault, ValueReader, Violation } from "./value_reader.ts";

export type DecodeOptions = Omit<ReadingRules, "plain">;

/** An error's path follows the JSON as it was sent, whichever way it wrote its Optionals. */
export type Decoded<T> = { value: T } | { fault: ValueFault };

/**
 * Reads JSON from outside as a `type`. An Optional may be `null`, an absent key, its bare value, or the
 * `{"present": …}` that a program holds, which is what comes out.
 */
export function decodeValue(program: Program, type: TypeRef, json: unknown, options?: DecodeOptions): Decoded<Value> {
  const read = new ValueReader({ ...options, plain: true }).value(program.types.of(type), json, 0);
  return read instanceof Violation ? { fault: read.describe("the value") } : { value: read as Value };
}

/** As `decodeValue`, for the object that holds a call's arguments. */
export function decodeArguments(
  program: Program,
  takes: Parameter[],
  json: unknown,
  options?: DecodeOptions,
): Decoded<Fields> {
  const read = new ValueReader({ ...options, plain: true }).arguments(program.types.fields(takes), json);
  return read instanceof Violation ? { fault: read.describe("the input") } : { value: read as Fields };
}

/** As `decodeArguments`. A long document from `deferJsonc` that does not fit is refused before it is built. */
export function decodeDocument(
  program: Program,
  takes: Parameter[],
  document: JsonDocument,
  { guard }: Pick<DecodeOptions, "guard"> = {},
): Decoded<Fields> {
  const reader = new ValueReader({ plain: true, guard });
  const violation = document.walk && checkUnbuilt(reader, program.types.fields(takes), document.walk);
  return violation
    ? { fault: violation.describe("the input") }
    : decodeArguments(program, takes, document.value, { guard });
}
