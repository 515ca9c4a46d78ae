/**
 * Turns a value that a peer sent in place of a string into text. `String` alone is not enough, because it throws on an
 * object that has a key named `toString`.
 */
export function asText(value: unknown): string {
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}
