/** Each built-in function, with the parameters of each way to call it. */
const BUILTIN_FORMS = {
  text: [["value"]],
  date: [["text"]],
  some: [["value"]],
  sum: [["list"]],
  sort: [["list"]],
  concat: [["first", "second"]],
  join: [["texts", "separator"]],
  length: [["value"]],
  contains: [["whole", "part"]],
  starts_with: [["text", "prefix"]],
  ends_with: [["text", "suffix"]],
  lower: [["text"]],
  upper: [["text"]],
  trim: [["text"]],
  split: [["text", "separator"]],
  replace: [["text", "old", "new"]],
  min: [["list"], ["a", "b"]],
  max: [["list"], ["a", "b"]],
  round: [["number"], ["number", "decimals"]],
  format_cents: [["cents"]],
  int: [["value"]],
  range: [["count"], ["from", "until"]],
  first: [["list"]],
  unique: [["list"]],
} satisfies Record<string, string[][]>;

export type Builtin = keyof typeof BUILTIN_FORMS;

export const BUILTINS = Object.keys(BUILTIN_FORMS) as Builtin[];

export function takesCount(name: Builtin, count: number): boolean {
  return BUILTIN_FORMS[name].some((parameters) => parameters.length === count);
}

/** `round(number)` and `round(number, decimals)`. */
export function usagesOf(name: Builtin): string[] {
  return BUILTIN_FORMS[name].map((parameters) => `${name}(${parameters.join(", ")})`);
}
