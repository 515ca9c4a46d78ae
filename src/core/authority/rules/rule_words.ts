/**
 * The rules that read a text as an address or a path. A text that two programs could read differently never matches.
 */
import { listsEndpoint, parseHostEntry } from "../grants/host_list.ts";
import type { Condition } from "../manifest/rule_schema.ts";

/** The local part excludes characters that would route the mail onwards, or make the text a URL without a scheme. */
const MAIL_ADDRESS = /^(?:mailto:)?[\p{L}\p{N}_.+'=-]+@([\p{L}\p{N}_.-]+)$/u;
const URL_WITH_HOST = /^[a-z][a-z\d+.-]*:\/\/(?:[^/?#@,;]*@)?[^/?#@,;%]+([/?#].*)?$/i;
const AMBIGUOUS_IN_URL = /[\s\p{C}\\<>"]/u;
/** Matches what a mailer would take for an address if it were given the URL. `/@name` and `@1.2.3` do not match. */
const ADDRESS_IN_URL = /@(?:[[(]|[^/?#&@,;]*\.\p{L}[^/?#&@,;]*)/gu;
/** These read or run something local, whatever host they name. */
const LOCAL_SCHEMES = ["file:", "javascript:", "data:"];
const DEFAULT_PORTS: Record<string, number> = { "http:": 80, "ws:": 80, "https:": 443, "wss:": 443 };

/** Whether `text` is one URL or one mail address, at a listed host. */
export function isAtHost(hosts: string[], text: string): boolean {
  const listsDomain = (domain: string): boolean => {
    const entry = parseHostEntry(URL.parse(`http://${domain}`)?.host ?? "");
    return entry !== undefined && listsEndpoint(hosts, { host: entry.host, port: 0 });
  };
  const domain = MAIL_ADDRESS.exec(text)?.[1];
  if (domain !== undefined) return listsDomain(domain);

  const written = AMBIGUOUS_IN_URL.test(text) ? null : URL_WITH_HOST.exec(text);
  const url = written && URL.parse(text);
  if (!url || LOCAL_SCHEMES.includes(url.protocol)) return false;
  const host = parseHostEntry(url.hostname)?.host;
  const port = url.port === "" ? DEFAULT_PORTS[url.protocol] ?? 0 : Number(url.port);
  const addresses = written[1]?.match(ADDRESS_IN_URL) ?? [];
  return host !== undefined && listsEndpoint(hosts, { host, port }) &&
    addresses.every((address) => listsDomain(address.slice(1)));
}

/** Whether `path` is `folder` or is inside it, going by the text alone. A relative path needs a relative folder. */
export function isUnder(folder: string, path: string): boolean {
  if (path === "" || /[\\\p{Cc}]/u.test(path)) return false;
  const [outer, inner] = [normalise(folder), normalise(path)];
  return outer.root === inner.root && outer.segments.every((segment, index) => inner.segments[index] === segment) &&
    inner.segments[outer.segments.length] !== "..";
}

/** `~`, a drive letter and a scheme count as roots too, since a handler may expand them. */
function normalise(path: string): { root: string; segments: string[] } {
  const root = /^(\/|~[^/]*|[a-z][a-z\d+.-]*:\/*)?/i.exec(path)![0];
  const segments: string[] = [];
  for (const segment of path.slice(root.length).split("/")) {
    if (segment === "" || segment === ".") continue;
    if (segment !== "..") segments.push(segment);
    else if (segments.length > 0 && segments.at(-1) !== "..") segments.pop();
    else if (root !== "/") segments.push(segment);
  }
  return { root, segments };
}

/** A condition in a line: `cents max 4999 and to hosts ["acme.example"]`. */
export function formatCondition(condition: Condition): string {
  const clauses = [...condition].map(([path, rule]) => {
    const words = Object.entries(rule).map(([word, value]) =>
      value === true ? word : `${word} ${JSON.stringify(value)}`
    );
    if (path === "$" && words.length === 0) return condition.size > 1 ? "the other arguments are anything" : "";
    return `${path} ${words.join(", ") || "is there"}`;
  });
  return clauses.join(" and ") || "the arguments are anything";
}
