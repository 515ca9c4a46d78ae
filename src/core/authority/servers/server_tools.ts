import { type Air, AIR_VERSION, type Capability, type Ref } from "../../air/model.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { scopesOpenedBy } from "../grants/permissions.ts";
import type { Binding } from "../manifest/manifest.ts";
import type { PinnedManifest } from "./bind_servers.ts";
import { checkPinnedPaths } from "./pinned_paths.ts";
import { compilePinnedSchema } from "./pinned_schema.ts";
import type { Listed } from "./pins.ts";
import { isFromPins, mcpHandlerOf, type ServerTool } from "./server_refs.ts";

/** The program of a manifest that is served alone. */
export const NO_PROGRAM: Air = { air_version: AIR_VERSION, module_ref: "module:mcp", limits: {}, declarations: [] };

/** Adds a tool to the program for each binding that was generated from pins. The result is never stored. */
export function withServerTools(air: Air, manifest: PinnedManifest): Air {
  const declared = new Set(air.declarations.map(({ ref }) => ref));
  const tools: ServerTool[] = [];
  for (const [ref, binding] of manifest.value.bindings) {
    if (!isFromPins(binding)) continue;
    const { server, pinned } = mcpHandlerOf(binding)!;
    if (declared.has(ref)) {
      throw new ToubaError("McpToolNameConflict", `${ref} is a tool both of the program and of a server`, {
        help: "rename the server",
        place: manifest.placeOf(["servers", server!], "key"),
      });
    }
    tools.push(serverTool(manifest, ref, binding, pinned!, tools));
  }
  return { ...air, declarations: [...air.declarations, ...tools] };
}

/** The grants of a server are also what its tools require. */
export function serverTool(
  manifest: PinnedManifest,
  ref: Ref,
  binding: Binding,
  pinned: Listed,
  siblings: ServerTool[] = [],
): ServerTool {
  const { grants, secrets } = binding;
  const { server, url } = mcpHandlerOf(binding)!;
  const lacking: Capability[] = url && !scopesOpenedBy(grants).includes("network_hosts") ? ["network"] : [];
  const { line, column } = manifest.placeOf(["servers", server!], "key");
  const tool: ServerTool = {
    kind: "tool",
    ref,
    at: `${manifest.file.split(/[\\/:]/).at(-1)}:${line}:${column}`,
    description: typeof pinned.description === "string" ? pinned.description : null,
    takes: [],
    gives: null,
    memories: [],
    requires: [...grants, ...lacking],
    secrets,
    approval: null,
    server: server!,
    pinned,
    checkInput: compilePinnedSchema(pinned.inputSchema),
    checkPaths: () => checkPinnedPaths(manifest, tool, siblings),
  };
  return tool;
}
