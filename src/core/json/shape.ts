import * as v from "valibot";
import type { Code } from "../errors/codes.ts";
import type { Diagnostic } from "../errors/diagnostic.ts";
import { nearest } from "../errors/nearest.ts";
import { ToubaError } from "../errors/touba_error.ts";
import { isObject } from "./is_object.ts";
import type { JsonDocument } from "./jsonc.ts";
import { formatPath } from "./path.ts";
import { describeUnknown } from "./unknown_key.ts";

const MAX_FAULTS = 20;

/**
 * Validates a document against a schema and reports every error with its position. No message quotes a value, which may
 * be a secret pasted in the wrong spot.
 *
 * A message given to a valibot action completes the sentence "… must be": `v.minValue(1, "at least 1")`.
 */
export function checkShape<Schema extends v.GenericSchema>(
  document: JsonDocument,
  schema: Schema,
  code: Code,
): JsonDocument<v.InferOutput<Schema>> {
  // A long document can have millions of faults, each of which takes far more memory than its text.
  const abortEarly = document.isLong;
  const result = v.safeParse(schema, document.value, { message: (issue) => expectation(issue), abortEarly });
  if (result.success) return { ...document, value: result.output };
  const [first, ...others] = telling(result.issues).map((issue) => describe(issue, document, code));
  throw ToubaError.of(first!, others);
}

/** An object with these keys and no other. An unknown key is answered with the nearest known one. */
export function object<const Entries extends v.ObjectEntries>(
  entries: Entries,
): v.GenericSchema<
  v.InferInput<v.StrictObjectSchema<Entries, undefined>>,
  v.InferOutput<v.StrictObjectSchema<Entries, undefined>>
> {
  const known = Object.keys(entries);
  const fields = v.strictObject(entries, (issue) => {
    const near = nearest(String(issue.input), known);
    return near ? `did you mean "${near}"?` : `the known keys are ${known.join(", ")}`;
  });
  return v.pipe(anyObject(), fields) as v.GenericSchema<v.InferInput<typeof fields>, v.InferOutput<typeof fields>>;
}

/** An object whose keys the user chooses, read into a Map so that no key is special or silently dropped. */
export function dictionary<Item extends v.GenericSchema>(
  key: v.GenericSchema<string>,
  item: Item,
): v.GenericSchema<unknown, Map<string, v.InferOutput<Item>>> {
  return v.pipe(anyObject(), v.transform((entries) => new Map(Object.entries(entries))), v.map(key, item));
}

/** One word from a fixed list. The error for a typo suggests the nearest word. */
export function oneOf<const Words extends readonly string[]>(words: Words): v.GenericSchema<Words[number]> {
  return v.picklist(words, ({ input }) => {
    const near = typeof input === "string" && words.length > 1 ? nearest(input, words) : undefined;
    const quoted = words.map((word) => `"${word}"`).join(", ");
    return near ? `a known word, probably "${near}"` : words.length > 1 ? `one of ${quoted}` : quoted;
  });
}

export function wholeNumber(least: number, most: number = Number.MAX_SAFE_INTEGER): v.GenericSchema<number> {
  const range = most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`;
  return v.pipe(
    v.custom<number>(
      (input) => typeof input === "number" && Number.isInteger(input) && input >= least && input <= most,
      `a whole number ${range}`,
    ),
    v.metadata({ jsonSchema: { type: "integer", minimum: least, maximum: most } }),
  );
}

/**
 * A union of `options`. `choose` picks one from the input, so that only the errors of the intended option are reported.
 */
export function either<const Options extends readonly v.GenericSchema[]>(
  options: Options,
  choose: (input: unknown) => Options[number],
): v.GenericSchema<unknown, v.InferOutput<Options[number]>> {
  return v.pipe(v.lazy(choose), v.metadata({ options }));
}

/** The key by which an editor finds a file's JSON Schema. */
export const schemaKey = { $schema: v.optional(v.string()) };

export const nonEmptyText: v.GenericSchema<string> = v.pipe(v.string(), v.nonEmpty("a string that is not empty"));

/** Valibot's object schemas accept an array, so this rules one out first. */
function anyObject(): v.GenericSchema<Record<string, unknown>> {
  return v.custom<Record<string, unknown>>(isObject, "an object");
}

const TYPE_NAMES: Record<string, string> = {
  string: "a string",
  number: "a number",
  boolean: "true or false",
  Array: "a list",
  Object: "an object",
};

/** Replaces valibot's own messages, which quote the input. */
function expectation({ expected, type }: v.BaseIssue<unknown>): string {
  return expected === null ? `a valid ${type}` : TYPE_NAMES[expected] ?? expected;
}

/**
 * Selects the issues to report, with unknown keys first. Issues under a rejected key are dropped, because their paths
 * would quote that key.
 */
function telling(all: v.BaseIssue<unknown>[]): v.BaseIssue<unknown>[] {
  const issues = all.slice(0, MAX_FAULTS);
  const refusedKeys = issues.flatMap(({ path }) => path?.filter((step) => step.origin === "key") ?? []);
  const isUnderRefusedKey = (step: v.IssuePathItem): boolean =>
    step.origin === "value" && refusedKeys.some(({ input, key }) => input === step.input && key === step.key);
  return issues
    .filter(({ path }) => !path?.some(isUnderRefusedKey))
    .sort((a, b) => Number(b.expected === "never") - Number(a.expected === "never"));
}

function describe(issue: v.BaseIssue<unknown>, document: JsonDocument, code: Code): Diagnostic {
  const steps = issue.path ?? [];
  const path = steps.map((step) => step.key as string | number);
  const fault = (message: string, help: string, part?: "key"): Diagnostic => ({
    severity: "error",
    code,
    message,
    help,
    place: document.placeOf(path, part),
  });
  const owner = path.length > 1 ? formatPath(path.slice(0, -1)) : document.file;
  if (steps.at(-1)?.origin !== "key") {
    const subject = path.length > 0 ? formatPath(path) : document.file;
    return fault(`${subject} must be ${issue.message}`, `correct it in ${document.file}`);
  }
  if (issue.type !== "strict_object") return fault(`a key of ${owner} must be ${issue.message}`, "rename it", "key");
  if (issue.expected === "never") {
    const key = document.isSecret ? "an unknown key" : describeUnknown("key", String(path.at(-1)));
    return fault(`${owner} has ${key}`, issue.message, "key");
  }
  return fault(`${owner} lacks the key "${path.at(-1)}"`, `add it in ${document.file}`);
}
