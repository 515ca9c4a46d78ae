import process from "node:process";
import { canonicalJson } from "../../core/json/canonical_digest.ts";

/** The SHA-256 of JSON values in hex, whatever the order of their keys. Synchronous, so a transaction can use it. */
export function digestOf(...values: unknown[]): string {
  // The module takes about 20 ms to load, and most commands never need it.
  return process.getBuiltinModule("node:crypto").hash("sha256", canonicalJson(values));
}
