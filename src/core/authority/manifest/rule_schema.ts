import { filePath } from "../../json/file_path.ts";
import { isLongInteger, type LongInteger } from "../../json/long_integer.ts";
import { dictionary, nonEmptyText, object, wholeNumber } from "../../json/shape.ts";
import { parseHostEntry } from "../grants/host_list.ts";

/** How a manifest writes rules on a call's arguments and result. */
import * as v from "valibot";

const count = v.optional(wholeNumber(0));

const host = v.pipe(
  v.string(),
  v.check(
    (text) => parseHostEntry(text) !== undefined,
    'a host in ASCII, such as "example.com" or "*.example.com", with no scheme, path or @',
  ),
);

const longInteger = v.custom<LongInteger>(isLongInteger);
const number = v.pipe(v.union([v.number(), longInteger], "a number"), v.metadata({ jsonSchema: { type: "number" } }));

const payloadRule = object({
  non_empty: v.optional(v.boolean()),
  max_length: count,
  min: v.optional(number),
  max: v.optional(number),
  allowed_values: v.optional(v.array(v.union([v.string(), number, v.boolean()], "a string, number or boolean"))),
  min_items: count,
  max_items: count,
  pattern: v.optional(v.string()),
  hosts: v.optional(v.array(host)),
  under: v.optional(v.array(filePath)),
  /** Lets the value be absent, in a condition that exempts a call from a check. */
  optional: v.optional(v.boolean()),
});

/** Paths into a payload, each with its rule. */
export const condition = dictionary(nonEmptyText, payloadRule);

export type PayloadRule = v.InferOutput<typeof payloadRule>;
export type Condition = Map<string, PayloadRule>;
