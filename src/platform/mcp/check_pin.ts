import type { PinnedManifest } from "../../core/authority/servers/bind_servers.ts";
import type { McpHandler } from "../../core/authority/manifest/manifest.ts";
import { canonicalListing, type Listed } from "../../core/authority/servers/pins.ts";
import { FEATURE_TOOLS, isServerTool } from "../../core/authority/servers/server_refs.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { Dispatch } from "../../core/runtime/ports/handlers.ts";
import type { Catalogue, ListName } from "./connection.ts";
import { serverLabel } from "./explain_error.ts";
import { objectOf } from "./protocol.ts";
import { matchesDigest } from "./tool_digest.ts";
import { signatureOf } from "./wire_signature.ts";

/** Whether a listing is as reviewed, by the binding or the pin that reviewed it. */
const verdicts = new WeakMap<Listed, Map<object, boolean>>();

/** The list that a call is checked against. */
export function listOf({ binding }: Dispatch): ListName {
  const { server, tool } = binding.handler as McpHandler;
  return server !== undefined && tool === FEATURE_TOOLS.prompts ? "prompts" : "tools";
}

/** Why a call may not be sent, if its tool or its prompt is no longer the one that was reviewed. */
export function checkPin(manifest: PinnedManifest, catalogue: Catalogue, call: Dispatch): ToubaError | undefined {
  const { program, tool, binding, request } = call;
  const handler = binding.handler as McpHandler;
  let pinned = isServerTool(tool) ? tool.pinned : undefined;
  if (pinned?.name === FEATURE_TOOLS.resources) return undefined;
  if (pinned?.name === FEATURE_TOOLS.prompts) {
    const params = objectOf(request.arguments.params);
    const name = params.name ?? objectOf(params.ref).name;
    pinned = manifest.pins!.get(handler.server!)!.prompts.find((prompt) => prompt.name === name);
  }
  const name = pinned?.name ?? handler.tool;
  const listed = catalogue.get(name);
  if (listed) {
    const known = verdicts.get(listed) ?? verdicts.set(listed, new Map()).get(listed)!;
    const reviewer = pinned ?? binding;
    if (!known.has(reviewer) && pinned) known.set(reviewer, canonicalListing(listed) === canonicalListing(pinned));
    if (!known.has(reviewer)) {
      const { inputSchema, outputSchema } = signatureOf(program, tool, handler);
      known.set(reviewer, matchesDigest(listed, handler.tool_digest.value, [inputSchema, outputSchema]));
    }
    if (known.get(reviewer)) return undefined;
  }
  const help = isServerTool(tool)
    ? `see what changed with touba mcp pin --check ${tool.server}, and accept it by pinning again`
    : "see what changed with touba mcp import --out NEW_FOLDER, and copy over what you accept";
  return listed
    ? new ToubaError("McpToolChanged", `${serverLabel(binding)} has changed ${name} since it was reviewed`, { help })
    : new ToubaError("McpToolMissing", `${serverLabel(binding)} no longer has ${name}`, { help });
}
