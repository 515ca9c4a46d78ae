/** A peer's value where text was due. `String` would throw on an object with a key named `toString`. */
export function asText(value: unknown): string {
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}
