import { isObject } from "../../json/is_object.ts";
import { dictionary, either, nonEmptyText, object, oneOf, wholeNumber } from "../../json/shape.ts";
import { featureOf, isFeatureTool } from "../servers/server_refs.ts";
import { CALL_KEYS, handle, LAUNCH_KEYS, MAX_TIMEOUT_MS, PROCESS_KEYS } from "./binding.ts";

/** The schema of the manifest's `servers`. Each server is a binding for many tools. */
import * as v from "valibot";

const SERVER_NAME = /^\w[\w.-]*$/;
const FORWARDABLE = ["resources", "prompts", "logging", "sampling", "elicitation", "roots", "extensions"] as const;
export type Forwardable = (typeof FORWARDABLE)[number];

export function isLoopback({ hostname }: URL): boolean {
  return hostname === "localhost" || hostname === "[::1]" || /^127(\.\d+){3}$/.test(hostname);
}

/** Whether a key or a token may travel to this address. */
export function isSecureUrl(url: URL): boolean {
  return url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url));
}

const localHandler = object({ kind: oneOf(["mcp"]), ...LAUNCH_KEYS });

const remoteHandler = object({
  kind: oneOf(["mcp"]),
  url: v.pipe(
    v.string(),
    v.check((text) => URL.canParse(text) && isSecureUrl(new URL(text)), "an https URL, or an http one to loopback"),
    v.regex(/^[^/]*\/\/[^/?#@{]*([/?#]|$)/, "a URL with no user, password or handle before its path"),
  ),
  headers: v.optional(
    dictionary(
      v.pipe(v.string(), v.regex(/^[\w!#$%&'*+.^`|~-]+$/, 'the name of a header, such as "Authorization"')),
      v.pipe(v.string(), v.regex(/^[\t\x20-\x7e]*$/, "one line of ASCII")),
    ),
    {},
  ),
});

const roles = v.optional(v.array(nonEmptyText));
const offered = object({ ...CALL_KEYS, roles });
const hidden = v.literal(false, "false, or an object such as {}");

const server = object({
  handler: either(
    [localHandler, remoteHandler],
    (input) => isObject(input) && "url" in input ? remoteHandler : localHandler,
  ),
  ...PROCESS_KEYS,
  ...CALL_KEYS,
  roles,
  tools: v.optional(
    dictionary(nonEmptyText, either([offered, hidden], (input) => isObject(input) ? offered : hidden)),
    {},
  ),
  /** How long its process lives without a call. */
  idle_ms: v.optional(wholeNumber(1, MAX_TIMEOUT_MS)),
  forward: v.optional(v.array(oneOf(FORWARDABLE)), () => []),
  /** Whether each identity has a login of its own to a remote server. */
  per_identity: v.optional(v.boolean(), false),
  /** The OAuth client for those logins, if the server does not support dynamic client registration. */
  login_client: v.optional(object({ id: nonEmptyText, secret: v.optional(handle) })),
  /** Whether MCP clients are offered its tools. A program's bindings can call them either way. */
  offered: v.optional(v.boolean(), true),
  prefix: v.optional(
    v.pipe(v.string(), v.regex(/^[\w.-]*$/, 'letters, digits, "_", "-" and ".", such as "wiki_"')),
    "",
  ),
});

export const servers = dictionary(
  v.pipe(v.string(), v.regex(SERVER_NAME, 'a name of letters, digits, "_", "-" and ".", such as "tracker"')),
  server,
);

export type Server = v.InferOutput<typeof server>;
/** The keys that govern the calls to a tool that is offered. */
export type ToolEntry = v.InferOutput<typeof offered>;

/**
 * The keys of `tools` that apply to a tool's name. There is at most one, unless patterns of equal length tie. An exact
 * name beats a pattern, a longer pattern beats a shorter one, and in a tie `false` wins.
 */
export function keysFor({ tools }: Server, name: string): string[] {
  if (tools.has(name)) return [name];
  // A pattern is written with tools in mind, so it never stands for resources or prompts.
  if (isFeatureTool(name)) return [];
  const matching = [...tools.keys()].filter((key) => matchesPattern(key, name));
  const length = Math.max(...matching.map((key) => key.length));
  const longest = matching.filter((key) => key.length === length);
  const hiding = longest.find((key) => tools.get(key) === false);
  return hiding === undefined ? longest : [hiding];
}

/** The entry that offers a tool, or nothing if it is hidden. A feature that is forwarded needs no entry. */
export function entryFor(server: Server, name: string): ToolEntry | undefined {
  const [key] = keysFor(server, name);
  const feature = featureOf(name);
  if (feature && !server.forward.includes(feature)) return undefined;
  if (feature && key === undefined) return {};
  return key === undefined ? undefined : server.tools.get(key) || undefined;
}

/** `*` stands for any text. This avoids regular expressions, because an untrusted name could make one backtrack. */
export function matchesPattern(pattern: string, name: string): boolean {
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop();
  if (last === undefined) return pattern === name;
  if (!name.startsWith(first)) return false;
  let from = first.length;
  for (const part of middle) {
    const at = name.indexOf(part, from);
    if (at === -1) return false;
    from = at + part.length;
  }
  return name.slice(from).endsWith(last);
}
