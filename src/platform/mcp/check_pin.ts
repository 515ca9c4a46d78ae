import type { PinnedManifest } from "../../core/authority/servers/bind_servers.ts";
import { canonicalListing, type Listed } from "../../core/authority/servers/pins.ts";
import { FEATURE_TOOLS, mcpHandlerOf } from "../../core/authority/servers/server_refs.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import type { Dispatch } from "../../core/runtime/ports/handlers.ts";
import type { ListedByName, ListName } from "./connection.ts";
import { serverLabel } from "./explain_error.ts";
import { objectOf } from "./protocol.ts";
import { matchesDigest } from "./tool_digest.ts";

/** Caches whether a listing matches the pin or the digest that it was reviewed under. */
const verdicts = new WeakMap<Listed, WeakMap<object, boolean>>();

/** The list that a call is checked against. */
export function listOf({ binding }: Dispatch): ListName {
  return mcpHandlerOf(binding)!.pinned?.name === FEATURE_TOOLS.prompts ? "prompts" : "tools";
}

/** Why a call may not be sent, if its tool or its prompt is no longer the one that was reviewed. */
export function checkPin(
  manifest: PinnedManifest,
  catalogue: ListedByName,
  { binding, args }: Dispatch,
): ToubaError | undefined {
  const handler = mcpHandlerOf(binding)!;
  const { server, tool_digest } = handler;
  let { pinned } = handler;
  if (pinned?.name === FEATURE_TOOLS.resources) return undefined;
  if (pinned?.name === FEATURE_TOOLS.prompts) {
    const params = objectOf(args.params);
    const name = params.name ?? objectOf(params.ref).name;
    pinned = manifest.pins!.get(server!)!.prompts.find((prompt) => prompt.name === name);
  }
  const name = pinned?.name ?? handler.tool;
  const listed = catalogue.get(name);
  const review = pinned ?? tool_digest;
  if (listed && review) {
    const matches = (): boolean =>
      pinned ? canonicalListing(listed) === canonicalListing(pinned) : matchesDigest(listed, tool_digest!.value);
    const known = verdicts.getOrInsertComputed(listed, () => new WeakMap());
    if (known.getOrInsertComputed(review, matches)) return undefined;
  }
  const help = tool_digest
    ? "see what changed with touba mcp import --out NEW_FOLDER, and copy over what you accept"
    : `see what changed with touba mcp pin --check ${server}, and accept it by pinning again`;
  return listed
    ? new ToubaError("McpToolChanged", `${serverLabel(binding)} has changed ${name} since it was reviewed`, { help })
    : new ToubaError("McpToolMissing", `${serverLabel(binding)} no longer has ${name}`, { help });
}
