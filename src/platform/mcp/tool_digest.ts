import { createHash } from "node:crypto";
import { type Listed, mapSets, sortedSet, withSortedSets } from "../../core/authority/servers/pins.ts";
import { canonicalJson } from "../../core/json/canonical_digest.ts";

/** How much is hashed in looking for an order, which keeps the search under a second. */
const MAX_SEARCHED_LENGTH = 8 * 1024 * 1024;
const MAX_SEARCHED_ORDERS = 50_000;

/** What an imported tool's binding pins. Manifests hold these digests, so each that was written must go on matching. */
export function digestOfTool(tool: Listed): string {
  return sha256(textOf(withSortedSets(tool)));
}

/**
 * Whether a tool is the one that `digest` pins. Release 0.1 hashed each set in the order that the server happened to
 * list it, and a digest does not say which that was. So other orders are tried, the likeliest first: `declared` holds
 * the schemas that the imported module implies, whose fields and members were written in the order of that day.
 */
export function matchesDigest(tool: Listed, digest: string, declared: unknown[]): boolean {
  if (digestOfTool(tool) === digest) return true;
  const likely = new Map<string, unknown[]>();
  const keyOf = (set: unknown[]): string => canonicalJson(sortedSet(set));
  const remember = (sets: Map<string, unknown[]>) => (set: unknown[]): unknown[] => (sets.set(keyOf(set), set), set);
  mapSets(declared, remember(likely));
  const orders = [sortedSet, (set: unknown[]) => set, (set: unknown[]) => likely.get(keyOf(set)) ?? set];
  if (orders.some((order) => sha256(textOf(reordered(tool, order))) === digest)) return true;

  let searched = 0;
  for (let attempt = 1; attempt < MAX_SEARCHED_ORDERS && searched < MAX_SEARCHED_LENGTH; attempt++) {
    // The attempt's number, read in a mixed radix, picks one permutation of each set.
    let rest = attempt;
    const text = textOf(reordered(tool, (set) => {
      const left = [...orders[2]!(set)];
      return set.map(() => {
        const index = rest % left.length;
        rest = Math.floor(rest / left.length);
        return left.splice(index, 1)[0];
      });
    }));
    if (rest > 0) return false;
    if (sha256(text) === digest) return true;
    searched += text.length;
  }
  return false;
}

function reordered(tool: Listed, order: (set: unknown[]) => unknown[]): Listed {
  return { ...tool, inputSchema: mapSets(tool.inputSchema, order), outputSchema: mapSets(tool.outputSchema, order) };
}

function textOf({ description, inputSchema, outputSchema }: Listed): string {
  return canonicalJson([description ?? null, inputSchema ?? null, outputSchema ?? null]);
}

function sha256(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}
