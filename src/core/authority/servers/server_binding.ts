import { type Binding, CALL_KEYS, type McpHandler } from "../manifest/binding.ts";
import type { Server, ToolEntry } from "../manifest/servers.ts";
import { featureRules } from "./feature_rules.ts";
import { isFeatureTool, serverToolRef } from "./server_refs.ts";

/** Servers get larger defaults than handlers: clients wait about a minute, and a result may be a screenshot. */
export const SERVER_TIMEOUT_MS = 60_000;
export const SERVER_MAX_PAYLOAD_BYTES = 16 * 1024 * 1024;

export type ServerBinding = Binding & { handler: McpHandler };

/** The binding of one of a server's tools: the keys of its entry, over the server's own. */
export function serverBinding(name: string, server: Server, tool: string, entry: ToolEntry = {}): ServerBinding {
  const { tools: _tools, forward: _forward, prefix: _prefix, idle_ms: _idle, offered: _offered, ...ofCalls } = server;
  const { handler, per_identity: _perIdentity, login_client: _client, ...keys } = {
    ...ofCalls,
    ...isFeatureTool(tool) && featureRules(server),
    ...server.rate_limit && { rate_limit: { ...server.rate_limit, shared_as: serverToolRef(name, "*") } },
    ...entry,
  };
  // The URL stands in as the command, so that code which shows or compares commands also covers remote servers.
  const launch = "url" in handler
    ? { command: handler.url, args: [], env: [], variables: new Map(), ...handler }
    : handler;
  return {
    ...keys,
    handler: { ...launch, server: name, tool, wire: new Map() },
    timeout_ms: keys.timeout_ms ?? SERVER_TIMEOUT_MS,
    max_payload_bytes: keys.max_payload_bytes ?? SERVER_MAX_PAYLOAD_BYTES,
  };
}

export function withoutCallKeys(server: Server): Server {
  return Object.fromEntries(Object.entries(server).filter(([key]) => !(key in CALL_KEYS))) as Server;
}
