import { type Binding, CALL_KEYS } from "../manifest/binding.ts";
import type { Server, ToolEntry } from "../manifest/servers.ts";

/** Servers are written for clients that wait about this long, and a screenshot is a result like any other. */
export const SERVER_TIMEOUT_MS = 60_000;
export const SERVER_MAX_PAYLOAD_BYTES = 16 * 1024 * 1024;

/** A server's tool is held to its whole pin instead. */
const NO_DIGEST = { kind: "sha256", value: "" } as const;

/** The binding of one of a server's tools: the keys of its entry, over the server's own. */
export function serverBinding(name: string, server: Server, tool: string, entry: ToolEntry = {}): Binding {
  const { handler, tools: _tools, forward: _forward, prefix: _prefix, idle_ms: _idle, ...keys } = {
    ...server,
    ...entry,
  };
  // Whatever shows or compares a handler's command then does the same for a remote server's address.
  const launch = "url" in handler
    ? { command: handler.url, args: [], env: [], variables: new Map(), ...handler }
    : handler;
  return {
    ...keys,
    handler: { ...launch, server: name, tool, tool_digest: NO_DIGEST, wire: new Map() },
    timeout_ms: keys.timeout_ms ?? SERVER_TIMEOUT_MS,
    max_payload_bytes: keys.max_payload_bytes ?? SERVER_MAX_PAYLOAD_BYTES,
  };
}

export function withoutCallKeys(server: Server): Server {
  return Object.fromEntries(Object.entries(server).filter(([key]) => !(key in CALL_KEYS))) as Server;
}
