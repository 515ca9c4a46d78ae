import { createHash } from "node:crypto";
import { type Listed, withSortedSets } from "../../core/authority/servers/pins.ts";
import { canonicalJson } from "../../core/json/canonical_digest.ts";

/**
 * Whether a tool is the one that an inline handler's `tool_digest` pins. One release hashed the lists of a schema in
 * the server's order, and the next sorted them first.
 */
export function matchesDigest(tool: Listed, digest: string): boolean {
  return [withSortedSets(tool), tool].some(({ description, inputSchema, outputSchema }) => {
    const text = canonicalJson([description ?? null, inputSchema ?? null, outputSchema ?? null]);
    return createHash("sha256").update(text).digest("hex") === digest;
  });
}
