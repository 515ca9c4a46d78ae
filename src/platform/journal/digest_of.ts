import { canonicalJson } from "../../core/json/canonical_digest.ts";
import { nodeCrypto } from "../files/slow_builtins.ts";

/** The SHA-256 of JSON values in hex, whatever the order of their keys. Synchronous, so a transaction can use it. */
export function digestOf(...values: unknown[]): string {
  return nodeCrypto().hash("sha256", canonicalJson(values));
}
