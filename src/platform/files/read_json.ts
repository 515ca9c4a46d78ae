import type * as v from "valibot";
import type { Code } from "../../core/errors/codes.ts";
import { type JsonDocument, parseJsonc } from "../../core/json/jsonc.ts";
import { checkShape } from "../../core/json/shape.ts";
import { readText } from "./read_text.ts";

/** Reads a JSONC file and validates it against `schema`. An invalid file is refused under `code`. */
export function readJson<Schema extends v.GenericSchema>(
  file: string,
  schema: Schema,
  code: Code,
): JsonDocument<v.InferOutput<Schema>> {
  return checkShape(parseJsonc(readText(file), { file, code }), schema, code);
}
