/**
 * An integer whose digits a double would change, such as a 64-bit id. `JSON.stringify` writes it as it was read, so a
 * rule, an approver, the journal and a server all see the same digits.
 */
export interface LongInteger {
  readonly rawJSON: string;
}

const { rawJSON, isRawJSON } = JSON as unknown as {
  rawJSON(text: string): LongInteger;
  isRawJSON(value: unknown): boolean;
};

export function mayHoldLongInteger(json: string): boolean {
  return /[:,[]\s*-?\d{16,}\s*[,}\]]/.test(json);
}

export function isLongInteger(value: unknown): value is LongInteger {
  return isRawJSON(value);
}

/** The number that `source` spells, of which `value` is the nearest double. */
export function exactNumber(value: number, source: string): number | LongInteger {
  return Number.isSafeInteger(value) || String(value) === source || !/^-?\d+$/.test(source) ? value : rawJSON(source);
}

/** As `JSON.parse`, and keeps long integers. */
export function parseExact(text: string): unknown {
  if (!mayHoldLongInteger(text)) return JSON.parse(text);
  return JSON.parse(
    text,
    (_key, value, { source = "" }: { source?: string } = {}) =>
      typeof value === "number" ? exactNumber(value, source) : value,
  );
}

export function nearestDouble(number: number | LongInteger): number {
  return typeof number === "number" ? number : Number(number.rawJSON);
}

/** Whether `a` is less than `b`. The comparison is exact even when both round to the same double. */
export function isLess(a: number | LongInteger, b: number | LongInteger): boolean {
  if (typeof a === "number" && typeof b === "number") return a < b;
  if (nearestDouble(a) !== nearestDouble(b)) return nearestDouble(a) < nearestDouble(b);
  const digitsOf = (each: number | LongInteger): number | bigint =>
    /^-?\d+$/.test(JSON.stringify(each)) ? BigInt(JSON.stringify(each)) : nearestDouble(each);
  return digitsOf(a) < digitsOf(b);
}
