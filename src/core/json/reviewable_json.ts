/**
 * Writes JSON with invisible characters escaped, since they could carry instructions to a model that a human reviewer
 * would not see.
 */
export function reviewableJson(value: unknown, indent?: number): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, indent)
    .replace(
      /[\p{Default_Ignorable_Code_Point}\u007f-\u009f\u2028\u2029]/gu,
      (hidden) => hidden.split("").map(escape).join(""),
    );
}
