import { resolve } from "node:path";
import type { Tool } from "../../core/air/model.ts";
import { missingAuthority } from "../../core/authority/grants/admission.ts";
import { refuseLeak } from "../../core/authority/leaks/leaks.ts";
import type { Manifest } from "../../core/authority/manifest/manifest.ts";
import type { Listed, ServerPins } from "../../core/authority/servers/pins.ts";
import { serverBinding } from "../../core/authority/servers/server_binding.ts";
import { serverIn, serverToolRef } from "../../core/authority/servers/server_refs.ts";
import { serverTool } from "../../core/authority/servers/server_tools.ts";
import { unlessAborted } from "../../core/runtime/clock.ts";
import type { Listener } from "../../core/runtime/ports/client.ts";
import { Connection, type ListName } from "../../platform/mcp/connection.ts";
import { forwardedCapabilities } from "../../platform/mcp/mcp_handlers.ts";
import { NOBODY } from "../../platform/mcp/protocol.ts";
import type { BoundServer } from "../../platform/mcp/transport.ts";
import { pinsPath } from "../../platform/project/pins_file.ts";
import { openSecrets, type ProfileSecrets } from "../../platform/secrets/open_secrets.ts";

/** The secrets of a command that starts a server outside any run. */
export interface SecretsSource {
  secretsProfile?: string;
  /** In place of those that the profile gives. */
  secrets?: ProfileSecrets;
  /** Whose own keys and login to use. */
  identity?: string;
}

/** Some servers list more tools to a more capable client, so a survey claims every capability that may be forwarded. */
const EVERY_CAPABILITY = {
  elicitation: { form: {}, url: {} },
  roots: { listChanged: true },
  sampling: {},
  extensions: { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } },
};
const NO_ROOTS: Listener = {
  ...NOBODY,
  ask: (method, params) => method === "roots/list" ? Promise.resolve({ roots: [] }) : NOBODY.ask(method, params),
};

/** A tool's binding, where a run would have it. */
function boundTo(manifest: Manifest, tool: Tool, source: SecretsSource): BoundServer {
  const { secretsProfile, secrets = openSecrets(secretsProfile) } = source;
  const unwritable = [pinsPath(manifest), secretsProfile, ...secrets.programs].flatMap((path) =>
    path === undefined ? [] : resolve(path)
  );
  const binding = manifest.value.bindings.get(tool.ref)!;
  return {
    manifest,
    tool,
    binding,
    secrets,
    identity: source.identity,
    protectedPaths: { unreadable: secrets.files, unwritable },
    reservedVariables: secrets.variables,
  };
}

/** What the bindings of one of the manifest's servers have in common. Throws if it lacks a grant that it needs. */
export function boundToServer(manifest: Manifest, name: string, source: SecretsSource): BoundServer {
  const ref = serverToolRef(name, name);
  const binding = serverBinding(name, manifest.value.servers.get(name)!, name);
  const bound: Manifest = {
    ...manifest,
    value: { ...manifest.value, bindings: new Map([...manifest.value.bindings, [ref, binding]]) },
    placeOf: (path, part) => manifest.placeOf(path[1] === ref ? ["servers", name, ...path.slice(2)] : path, part),
  };
  const tool = serverTool(bound, ref, binding, { name });
  const [missing] = missingAuthority(bound, tool, binding, { caller: undefined, agent: undefined });
  if (missing) throw missing;
  return boundTo(bound, tool, source);
}

export function secretsOf({ secrets, tool, identity }: BoundServer): Record<string, string> {
  const view = secrets.current();
  return Object.fromEntries(tool.secrets.map((handle) => [handle, view.resolve(handle, Date.now(), identity)]));
}

/** Starts a server exactly as its bindings will, and asks what it has. */
export async function surveyServer(bound: BoundServer, signal: AbortSignal): Promise<ServerPins> {
  const server = serverIn(bound);
  const capabilities = forwardedCapabilities(server?.forward, EVERY_CAPABILITY);
  const connection = new Connection(bound, secretsOf(bound), { capabilities, listener: NO_ROOTS });
  try {
    const { info, ...greeting } = await unlessAborted(signal, connection.greeting);
    const list = async (
      name: ListName,
    ): Promise<Listed[]> => [...(await unlessAborted(signal, connection.list(name))).values()];
    const pins: ServerPins = { server_info: info, ...greeting, tools: await list("tools"), prompts: [] };
    if (server !== undefined) {
      // Prompts are pinned so that `forward` can name them later. Until it does, a failure to list them is ignored.
      const areForwarded = server.forward.includes("prompts");
      pins.prompts = await list("prompts").catch((thrown) => areForwarded ? Promise.reject(thrown) : []);
    }
    refuseLeak(
      bound.secrets.current(bound.identity).guard,
      pins,
      "SecretValueInResult",
      "what the server says of its tools",
    );
    return pins;
  } finally {
    await connection.stop({ atOnce: signal.aborted });
  }
}
