import * as v from "valibot";
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { GivenAnswer } from "../../host/answer.ts";
import { type JsonDocument, parseJsonc } from "../../core/json/jsonc.ts";
import { checkShape, nonEmptyText, object } from "../../core/json/shape.ts";
import { MAX_VALUE_ITEMS } from "../../core/limits.ts";
import { ANSWER_FIELDS, toResolution } from "../../core/runtime/answer_shapes.ts";
import type { HumanDecision } from "../../core/runtime/questions.ts";

const { subject_ref, roles, comment, text, outcome, result } = ANSWER_FIELDS;
const id = v.optional(v.string());
const START = object({ inputs: v.optional(v.unknown()), initiator: v.optional(nonEmptyText) });
const DECISION = object({ id, subject_ref, roles, comment });
const ANSWER = object({ id, text });
const RESOLUTION = object({ id, outcome, result });

export function readStart(body: Uint8Array): { inputs: JsonDocument; initiator?: string } {
  const { file, placeOf, value: { inputs = {}, initiator } } = read(body, START);
  return { inputs: { file, value: inputs, placeOf: (path, part) => placeOf(["inputs", ...path], part) }, initiator };
}

/** How each handler that takes an answer reads its request. */
export const ANSWER_READERS: Record<string, (body: Uint8Array) => GivenAnswer> = {
  approve: (body) => readDecision(body, "approved"),
  reject: (body) => readDecision(body, "rejected"),
  answer: (body) => read(body, ANSWER).value,
  resolve(body): GivenAnswer {
    const { id, ...given } = read(body, RESOLUTION).value;
    return { id, resolution: toResolution(given, "InvalidWorkflowRequest") };
  },
};

function readDecision(body: Uint8Array, decision: HumanDecision["decision"]): GivenAnswer {
  const { id, ...signed } = read(body, DECISION).value;
  return { id, decision: { decision, ...signed } };
}

/** Touba's own parser, since `JSON.parse` would round a big integer and pick one of two equal keys. */
function read<Schema extends v.GenericSchema>(body: Uint8Array, schema: Schema): JsonDocument<v.InferOutput<Schema>> {
  const code = "InvalidWorkflowRequest";
  return checkShape(
    parseJsonc(decode(body) || "{}", { file: "the request", code, maxValues: MAX_VALUE_ITEMS }),
    schema,
    code,
  );
}

function decode(body: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(body);
  } catch {
    throw new ToubaError("InvalidWorkflowRequest", "the request is not UTF-8", { help: "send JSON in UTF-8" });
  }
}
