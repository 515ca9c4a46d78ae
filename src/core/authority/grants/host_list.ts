/** Lists of hosts, as `network_hosts` writes them: `host`, `host:port`, and `*.example.com` for either. */

/** A host as a URL writes it, in lower case and with brackets round an IPv6 address. With no port, any port. */
export interface Endpoint {
  host: string;
  port?: number;
}

const ENTRY = /^(\*\.)?(\[[\da-f:.]+\]|[\w-]+(?:\.[\w-]+)*\.?)(?::(\d{1,5}))?$/i;
const MAX_PORT = 65535;

/** Parses an entry of a host list. The different spellings of one address are normalised to one. */
export function parseHostEntry(text: string): Endpoint | undefined {
  const [, wildcard = "", name, port] = ENTRY.exec(text) ?? [];
  const host = name && URL.parse(`http://${wildcard}${name}`)?.hostname.replace(/\.$/, "");
  if (!host || Number(port) > MAX_PORT) return undefined;
  return port === undefined ? { host } : { host, port: Number(port) };
}

export function formatEndpoint({ host, port }: Endpoint): string {
  return port === undefined ? host : `${host}:${port}`;
}

/** Whether `host` is `pattern`, or lies below a pattern that begins with `*.`. Neither has a port. */
function matchesHost(pattern: string, host: string): boolean {
  const [wanted, given] = [pattern.toLowerCase(), host.toLowerCase()];
  return wanted.startsWith("*.") ? given.endsWith(wanted.slice(1)) : given === wanted;
}

/** Whether an entry of `list` names `endpoint`. An endpoint with no port needs only its host to be listed. */
export function listsEndpoint(list: string[], { host, port }: Endpoint): boolean {
  return list.map(parseHostEntry).some((entry) =>
    entry !== undefined && matchesHost(entry.host, host) &&
    (entry.port === undefined || port === undefined || entry.port === port)
  );
}

/** Whether the entry `wide` allows all that the entry `narrow` does. */
export function coversHostEntry(wide: string, narrow: string): boolean {
  const [outer, inner] = [parseHostEntry(wide), parseHostEntry(narrow)];
  if (!outer || !inner) return wide === narrow;
  return matchesHost(outer.host, inner.host) && (outer.port === undefined || outer.port === inner.port);
}
