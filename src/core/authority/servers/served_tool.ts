/** A program's tool that calls a tool of one of the manifest's `servers`. */

import type { Tool } from "../../air/model.ts";
import { nameOf } from "../../air/refs.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { scopesOpenedBy } from "../grants/permissions.ts";
import { type Binding, type Manifest, placeInBinding } from "../manifest/manifest.ts";
import { mcpHandlerOf, serverToolRef } from "./server_refs.ts";

/** The same tool under the ref that its server gives it, which is how the server's rules name it. */
export function asServed(tool: Tool, binding: Binding): Tool {
  const { server, tool: name } = mcpHandlerOf(binding)!;
  return { ...tool, ref: serverToolRef(server!, name) };
}

/** Throws unless the server lets this tool be called, and the program declares what the server is given. */
export function checkServedTool(manifest: Manifest, tool: Tool, binding: Binding): void {
  const { server, tool: name, pinned, url } = mcpHandlerOf(binding)!;
  const calls = `${nameOf(tool.ref)} calls ${name} of the server ${server}`;
  const place = placeInBinding(manifest, tool.ref, "handler", "tool");
  if (!binding.served) {
    const help = `if it should, add "${name}": {} to the tools of that server`;
    throw new ToubaError("McpToolMissing", `${calls}, which hides it`, { help, place });
  }
  if (!pinned) {
    const help = `check the tool's name, and run: touba mcp pin --manifest ${manifest.file} ${server}`;
    throw new ToubaError("McpToolNotPinned", `${calls}, which has no such tool in its pins`, { help, place });
  }
  if (url && !scopesOpenedBy(binding.grants).includes("network_hosts")) {
    throw new ToubaError("ToolCapabilityNotGranted", `${calls}, which is remote and is not granted network`, {
      help: 'add "network" to the grants of the server',
      place: placeInBinding(manifest, tool.ref, "grants"),
      facts: { capability: "network" },
    });
  }
  // The gate resolves only the handles that a tool declares, and checks only those against an agent's scope.
  const undeclared = binding.secrets.find((handle) => !tool.secrets.includes(handle));
  if (undeclared === undefined) return;
  throw new ToubaError("InvalidToolBindingManifest", `${calls}, which holds ${undeclared}, and does not declare it`, {
    help: `add "secrets ${undeclared}" and "requires secret_read" to the tool`,
    place,
  });
}
