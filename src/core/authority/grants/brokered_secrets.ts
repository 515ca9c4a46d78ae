/** The rules for a brokered secret, which Touba adds to a handler's requests so that the handler never holds it. */
import type * as v from "valibot";
import type { brokeredSecret } from "../manifest/binding.ts";
import { matchesPattern } from "../manifest/servers.ts";

export type BrokeredSecret = v.InferOutput<typeof brokeredSecret>;

/** The header that gets the secret, in lower case, or `undefined` if the secret goes in a query parameter. */
export function headerOf({ header = "authorization", query }: BrokeredSecret): string | undefined {
  return query === undefined ? header.toLowerCase() : undefined;
}

/**
 * Whether a request may carry the secret. `path` is normalised as a URL's is. Servers differ on what else they decode
 * before they route, so the path must match both as it stands and fully decoded.
 */
export function allowsRequest({ requests }: BrokeredSecret, method: string, path: string): boolean {
  if (requests === undefined) return true;
  const decoded = fullyDecoded(path);
  if (/(^|\/)\.\.\s*($|[/;\0])/.test(decoded)) return false;
  return requests.some((rule) => {
    const [allowed, pattern] = rule.split(" ") as [string, string];
    return (allowed === "*" || allowed === method) && matchesPath(pattern, path) &&
      matchesPath(fullyDecoded(pattern), decoded);
  });
}

/** `*` stands for part of one segment, and a final `/*` for everything below. */
function matchesPath(pattern: string, path: string): boolean {
  const [wanted, given] = [pattern.split("/"), path.split("/")];
  const isOpenEnded = wanted.at(-1) === "*";
  if (isOpenEnded ? given.length < wanted.length : given.length !== wanted.length) return false;
  return wanted.every((segment, index) => {
    // A server may drop an empty segment, or one that is only a dot or parameters, and so route another path.
    if (segment === "*" && index < wanted.length - 1 && /^\.?(;|$)/.test(given[index]!)) return false;
    return matchesPattern(segment, given[index]!);
  });
}

function fullyDecoded(path: string): string {
  // `%252e` is what a server that decodes twice reads as a dot.
  const escapes = /%(?:25)*([\da-f]{2})/gi;
  const decoded = path.replace(escapes, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
  return decoded === path ? path.replaceAll("\\", "/") : fullyDecoded(decoded);
}
