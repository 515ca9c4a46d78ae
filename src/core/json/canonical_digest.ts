import { sha256 } from "../digest.ts";
import { isObject } from "./is_object.ts";

/** The SHA-256 of a JSON value, whatever the order of its keys. Manifests, locks and journals store these. */
export function canonicalDigest(value: unknown): Promise<string> {
  return sha256(canonicalJson(value));
}

/** The text that `canonicalDigest` hashes, for synchronous callers. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, withSortedKeys);
}

function withSortedKeys(_key: string, value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.keys(value).sort().map((key) => [key, value[key]])) : value;
}
