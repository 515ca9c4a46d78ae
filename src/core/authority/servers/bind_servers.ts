import type { Ref } from "../../air/model.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import type { JsonPath } from "../../json/path.ts";
import type { Manifest } from "../manifest/manifest.ts";
import { entryFor, keysFor, type Server, type ToolEntry } from "../manifest/servers.ts";
import type { Listed, Pins, ServerPins } from "./pins.ts";
import { serverBinding } from "./server_binding.ts";
import { type Feature, FEATURE_TOOLS, isFeatureTool, mcpHandlerOf, serverToolRef } from "./server_refs.ts";

/** A manifest whose `bindings` also hold one for each tool that its servers offer. */
export type PinnedManifest = Manifest & { pins?: Pins };

/** Turns each pinned and offered tool into an ordinary binding, so that other code need not know about servers. */
export function bindServers(manifest: Manifest, pins: Pins): PinnedManifest {
  const bindings = new Map(manifest.value.bindings);
  const origins = new Map<Ref, { name: string; key?: string; entry?: ToolEntry }>();

  function bind(name: string, server: Server, pinned: Listed, entry: ToolEntry, key?: string): void {
    const ref = serverToolRef(name, pinned.name);
    if (manifest.value.bindings.has(ref)) {
      throw invalid(manifest, `${ref} is both a binding and a server's tool`, "rename the server", name);
    }
    const binding = serverBinding(name, server, pinned.name, entry);
    bindings.set(ref, { ...binding, handler: { ...binding.handler, pinned } });
    origins.set(ref, key === undefined ? { name } : { name, key, entry });
  }

  for (const [name, server] of manifest.value.servers) {
    checkRemote(manifest, name, server);
    const pinned = pins.get(name);
    for (const tool of pinned?.tools.filter(canBeOffered) ?? []) {
      const key = soleKey(manifest, name, server, tool.name);
      const entry = key !== undefined && server.tools.get(key);
      if (entry) bind(name, server, tool, entry, key);
    }
    for (const feature of forwardedFeatures(server, pinned)) {
      const tool = FEATURE_TOOLS[feature];
      bind(name, server, { name: tool }, entryFor(server, tool)!, keysFor(server, tool)[0]);
    }
  }

  for (const [ref, binding] of manifest.value.bindings) {
    const handler = mcpHandlerOf(binding);
    if (!binding.served || !handler || isFeatureTool(handler.tool)) continue;
    const pinned = mcpHandlerOf(bindings.get(serverToolRef(handler.server!, handler.tool)))?.pinned;
    bindings.set(ref, { ...binding, handler: { ...handler, pinned } });
  }

  /** Maps a path in a generated binding to the place in `servers` that it came from. */
  function writtenAt(path: JsonPath): JsonPath {
    const [top, ref, field, ...rest] = path;
    const origin = top === "bindings" ? origins.get(ref as Ref) : undefined;
    if (!origin) return path;
    const { name, key, entry } = origin;
    const isInEntry = entry && (field === undefined || field in entry);
    return ["servers", name, ...isInEntry ? ["tools", key!] : [], ...field === undefined ? [] : [field, ...rest]];
  }

  return {
    ...manifest,
    value: { ...manifest.value, bindings },
    placeOf: (path, part) => manifest.placeOf(writtenAt(path), part),
    pins,
  };
}

export function forwardedFeatures(server: Server, pins: ServerPins | undefined): Feature[] {
  return (["resources", "prompts"] as const).filter((each) =>
    entryFor(server, FEATURE_TOOLS[each]) && pins?.capabilities[each]
  );
}

export function runsOnlyAsTask({ execution }: Listed): boolean {
  return (execution as { taskSupport?: unknown } | null | undefined)?.taskSupport === "required";
}

function canBeOffered(tool: Listed): boolean {
  return !runsOnlyAsTask(tool) && !isFeatureTool(tool.name);
}

/** Throws if two different entries tie for a tool, because picking one could silently drop an approval. */
function soleKey(manifest: Manifest, name: string, server: Server, tool: string): string | undefined {
  const [key, ...tied] = keysFor(server, tool);
  const textOf = (each: string): string =>
    JSON.stringify(server.tools.get(each), (_key, value) => value instanceof Map ? [...value] : value);
  const rival = tied.find((each) => textOf(each) !== textOf(key!));
  if (rival === undefined) return key;
  const message = `the patterns "${key}" and "${rival}" are of one length, and both match ${tool}`;
  throw invalid(manifest, message, "give that tool an entry of its own, by name", name, "tools", rival);
}

function checkRemote(manifest: Manifest, name: string, server: Server): void {
  const { handler, secrets, brokered_secrets } = server;
  if (!("url" in handler)) return;
  if (brokered_secrets?.size) {
    const help = "remove it: Touba itself puts the key in the headers, and no process holds it";
    throw invalid(manifest, `the server ${name} is remote, and has brokered_secrets`, help, name, "brokered_secrets");
  }
  const unlisted = [handler.url, ...handler.headers.values()]
    .flatMap((text) => text.match(/(?<=\{)[A-Z][A-Z0-9_]*(?=\})/g) ?? [])
    .find((handle) => !secrets.includes(handle));
  if (unlisted === undefined) return;
  const message = `the server ${name} uses {${unlisted}}, and does not list it under secrets`;
  throw invalid(manifest, message, `add "secrets": ["${unlisted}"], and the grant secret_read`, name, "handler");
}

function invalid(manifest: Manifest, message: string, help: string, ...path: string[]): ToubaError {
  return new ToubaError("InvalidToolBindingManifest", message, { help, place: manifest.placeOf(["servers", ...path]) });
}
