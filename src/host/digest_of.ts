import { createHash } from "node:crypto";
import { canonicalJson } from "../core/json/canonical_digest.ts";

/** The SHA-256 of JSON values in hex, whatever the order of their keys. Synchronous, so a transaction can use it. */
export function digestOf(...values: unknown[]): string {
  return createHash("sha256").update(canonicalJson(values)).digest("hex");
}
