import { createHash } from "node:crypto";
import { type Listed, withSortedSets } from "../../core/authority/servers/pins.ts";
import { canonicalJson } from "../../core/json/canonical_digest.ts";

/**
 * Whether a tool matches an inline handler's `tool_digest`. Both the sorted and the unsorted schema are tried, because
 * released digests exist in both forms.
 */
export function matchesDigest(tool: Listed, digest: string): boolean {
  return [withSortedSets(tool), tool].some(({ description, inputSchema, outputSchema }) => {
    const text = canonicalJson([description ?? null, inputSchema ?? null, outputSchema ?? null]);
    return createHash("sha256").update(text).digest("hex") === digest;
  });
}
