import { hasAnyRole } from "../../../core/authority/grants/check_signed_in.ts";
import type { Manifest } from "../../../core/authority/manifest/manifest.ts";
import { entryFor, type Server } from "../../../core/authority/manifest/servers.ts";
import {
  forwardedFeatures,
  type PinnedManifest,
  runsOnlyAsTask,
} from "../../../core/authority/servers/bind_servers.ts";
import type { ServerPins } from "../../../core/authority/servers/pins.ts";
import { type Feature, isFeatureTool } from "../../../core/authority/servers/server_refs.ts";
import { serversNamed } from "../../../core/authority/servers/servers_named.ts";
import type { Diagnostic } from "../../../core/errors/diagnostic.ts";
import { nearest } from "../../../core/errors/nearest.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { VERSION } from "../../../core/version.ts";
import type { Identity } from "../../../host/rights.ts";
import { carriedExtensions } from "../../../platform/mcp/extensions.ts";
import { type Json, objectOf } from "../../../platform/mcp/protocol.ts";

export interface OfferedServer extends Server {
  name: string;
  pins: ServerPins;
  features: Feature[];
}

/** What a client is told as it connects. */
export interface Greeting {
  info: Json;
  capabilities: Json;
  instructions?: string;
}

/** Returns the chosen servers that are pinned, with warnings for the operator about all of them. */
export function chooseServers(
  manifest: PinnedManifest,
  names?: string[],
): { servers: OfferedServer[]; warnings: Diagnostic[] } {
  const servers: OfferedServer[] = [];
  const warnings: Diagnostic[] = [];
  for (const [name, server] of serversNamed(manifest, names)) {
    if (!server.offered && names?.includes(name)) throw notOffered(manifest, name);
    if (!server.offered) continue;
    const pins = manifest.pins?.get(name);
    if (pins) servers.push({ ...server, name, pins, features: forwardedFeatures(server, pins) });
    warnings.push(...pins ? warningsOf(manifest, name, pins) : [notPinned(manifest, name)]);
  }
  const prompts = servers.filter(({ features }) => features.includes("prompts"))
    .flatMap((server) => server.pins.prompts.map(({ name }) => ({ name: server.prefix + name, server })));
  for (const [name, [first, second]] of Map.groupBy(prompts, ({ name }) => name)) {
    if (second) throw nameClash(manifest, `the prompt ${name}`, first!.server.name, second.server.name);
  }
  return { servers, warnings };
}

export function nameClash(manifest: Manifest, what: string, rival: string, server: string): ToubaError {
  return new ToubaError("McpToolNameConflict", `${rival} and the server ${server} both offer ${what}`, {
    help: `give the server "prefix": "${server}_", or hide one of the two`,
    place: manifest.placeOf(["servers", server], "key"),
  });
}

/**
 * Warns of entries that name no pinned tool, where a typo could drop an approval, and of tools that cannot be offered.
 */
export function warningsOf(manifest: Manifest, name: string, { tools }: ServerPins): Diagnostic[] {
  const server = manifest.value.servers.get(name)!;
  const names = tools.map((tool) => tool.name);
  const idle = [...server.tools.keys()].filter((key) =>
    !key.includes("*") && !isFeatureTool(key) && !names.includes(key)
  ).map(
    (key): Diagnostic => {
      const near = nearest(key, names);
      return {
        severity: "warning",
        code: "McpToolNotPinned",
        message: `the server ${name} has an entry for ${key}, and no pinned tool of that name`,
        help: near ? `did you mean ${near}?` : "remove the entry, unless the tool is to come back",
        place: manifest.placeOf(["servers", name, "tools", key], "key"),
      };
    },
  );
  const tasks = tools.filter((tool) => runsOnlyAsTask(tool) && entryFor(server, tool.name)).map((tool): Diagnostic => ({
    severity: "warning",
    code: "McpFeatureUnsupported",
    message: `${tool.name} of the server ${name} runs only as a task, and is left out`,
    help: "hide it with false, and this warning goes too",
  }));
  return [...idle, ...tasks];
}

function notOffered(manifest: Manifest, name: string): ToubaError {
  return new ToubaError("McpServerNotFound", `the server ${name} is not offered to clients`, {
    help: 'remove its "offered": false, or offer the tools of the program that calls it, with --expose-module',
    place: manifest.placeOf(["servers", name, "offered"]),
  });
}

function notPinned(manifest: Manifest, name: string): Diagnostic {
  return {
    severity: "warning",
    code: "McpServerNotPinned",
    message: `the server ${name} is not pinned, so none of its tools is offered`,
    help: `run: touba mcp pin --manifest ${manifest.file} ${name}`,
    place: manifest.placeOf(["servers", name], "key"),
  };
}

export function isVisible({ roles }: { roles?: string[] }, identity: Identity): boolean {
  return hasAnyRole(identity, roles);
}

/** A server that is served alone keeps its own name, version and instructions in the greeting. */
export function greetingOf(servers: OfferedServer[], hasOwnTools: boolean): Greeting {
  const sole = servers.length === 1 && !hasOwnTools ? servers[0] : undefined;
  const having = (feature: Feature): OfferedServer[] => servers.filter(({ features }) => features.includes(feature));
  const merged = (feature: Feature): Json | false =>
    having(feature).length > 0 && Object.fromEntries(
      ["listChanged", "subscribe"].filter((flag) =>
        having(feature).some(({ pins }) => objectOf(pins.capabilities[feature])[flag])
      )
        .map((flag) => [flag, true]),
    );
  const [resources, prompts] = [merged("resources"), merged("prompts")];
  const extensions = servers.filter(({ forward }) => forward.includes("extensions"))
    .flatMap(({ pins }) => carriedExtensions(pins.capabilities) ?? []);
  const capabilities = {
    ...extensions.length > 0 && { extensions: Object.assign({}, ...extensions) },
    tools: { listChanged: true },
    ...resources && { resources },
    ...prompts && { prompts },
    ...servers.some(({ features, pins }) => features.length > 0 && pins.capabilities.completions) &&
      { completions: {} },
    ...servers.some(({ forward, pins }) => forward.includes("logging") && pins.capabilities.logging) && { logging: {} },
  };
  const instructions = sole
    ? sole.pins.instructions
    : servers.flatMap(({ name, pins }) => pins.instructions ? `# ${name}\n\n${pins.instructions}` : []).join("\n\n") ||
      undefined;
  const { name, version } = sole?.pins.server_info ?? {};
  const isNamed = typeof name === "string" && typeof version === "string";
  return { info: isNamed ? sole!.pins.server_info! : { name: "touba", version: VERSION }, capabilities, instructions };
}
