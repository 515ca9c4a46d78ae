import { checkArguments } from "../../../core/air/check_value.ts";
import type { Callable } from "../../../core/air/model.ts";
import { isCallable } from "../../../core/air/program.ts";
import { moduleOf, nameOf } from "../../../core/air/refs.ts";
import { effectivePermissions, type Permissions } from "../../../core/authority/grants/permissions.ts";
import type { McpHandler } from "../../../core/authority/manifest/manifest.ts";
import type { Listed } from "../../../core/authority/servers/pins.ts";
import {
  isFeatureTool,
  isFromPins,
  isServerTool,
  mcpHandlerOf,
  type ServerTool,
  serverToolRef,
} from "../../../core/authority/servers/server_refs.ts";
import { WireSignature } from "../../../core/authority/servers/wire_signature.ts";
import { nearest } from "../../../core/errors/nearest.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { selectExposed } from "../../../core/runtime/entry.ts";
import type { Host } from "../../../core/runtime/ports/host.ts";
import { type Json, objectOf } from "../../../platform/mcp/protocol.ts";
import { nameClash, type OfferedServer } from "./offered_servers.ts";

/** A callable of the program, or a tool of a server, as an MCP tool. */
export interface Offer {
  entry: Callable;
  listing: Listed;
  /** Set for a server's tool. A program's callable has `signature` instead. */
  server?: OfferedServer;
  signature?: WireSignature;
  /** The roles that may see it. They restrict only identities that come over HTTP. */
  roles?: string[];
  /** Whether it can call an MCP server. */
  reachesServer: boolean;
  /** Whether a repeat of a call that got no answer may simply be made again. */
  isRead: boolean;
  /** The run's inputs. Throws `EntryInputSchemaInvalid`, in the names that the client knows. */
  readArguments(args: unknown): unknown;
}

const OFFERED_KINDS: Callable["kind"][] = ["tool", "skill", "strategy"];

/** The program's callables that the operator named, directly or by module. Nothing else is offered. */
export function chooseEntries(host: Host, names: string[], modules: string[]): Callable[] {
  return [...names.flatMap((name) => named(host, name)), ...modules.flatMap((each) => ofModule(host, each))];
}

/** The offers, keyed by the name that clients call. */
export function makeOffers(host: Host, entries: Callable[], servers: OfferedServer[]): Map<string, Offer> {
  const own = [...new Set(entries)].filter((entry) => !isServerTool(entry)).map((entry) => ownOffer(host, entry));
  const offers = new Map<string, Offer>();
  for (const offer of [...own, ...servers.flatMap((server) => offersOf(host, server))]) {
    const { name } = offer.listing;
    const rival = offers.get(name)?.entry;
    if (rival && offer.server) throw nameClash(host.bound!.manifest, name, rival.ref, offer.server.name);
    if (rival) {
      throw new ToubaError(
        "McpToolNameConflict",
        `${rival.ref} and ${offer.entry.ref} would both be offered as ${name}`,
        {
          help: "expose only one of them, by its whole ref, or call the other from a skill of another name",
        },
      );
    }
    offers.set(name, offer);
  }
  return offers;
}

/** An imported tool can also be chosen by the name that its server gives it. */
function named(host: Host, name: string): Callable[] {
  const imported = host.program.all("tool").filter((tool) => importedBy(host, tool)?.tool === name);
  const isOwnName = callables(host).some(({ ref }) => nameOf(ref) === name);
  return imported.length > 0 && !isOwnName ? imported : [selectExposed(host.program, name)];
}

function ofModule(host: Host, module: string): Callable[] {
  const all = callables(host).filter(({ kind }) => OFFERED_KINDS.includes(kind));
  const entries = all.filter(({ ref }) => moduleOf(ref) === module);
  if (entries.length > 0) return entries;
  const near = nearest(module, all.map(({ ref }) => moduleOf(ref)));
  throw new ToubaError("EntryNotFound", "the program has no tool, skill or strategy in a module of that name", {
    help: near ? `did you mean ${near}?` : "give the name that follows module in a source file",
  });
}

function callables({ program }: Host): Callable[] {
  return program.air.declarations.filter(isCallable).filter((each) => !isServerTool(each));
}

function importedBy({ bound }: Host, { ref, kind }: Callable): McpHandler | undefined {
  const binding = kind === "tool" ? bound?.manifest.value.bindings.get(ref) : undefined;
  return binding && !isFromPins(binding) ? mcpHandlerOf(binding) : undefined;
}

function ownOffer(host: Host, entry: Callable): Offer {
  const handler = importedBy(host, entry);
  const signature = new WireSignature(host.program, entry, handler);
  const annotations = annotate(host, entry);
  const { bindings, servers } = host.bound?.manifest.value ?? {};
  // If the server is offered too, its tool keeps that name, and the program's tool uses its own.
  const isNameTaken = handler?.server !== undefined && servers!.get(handler.server)!.offered;
  const name = handler && !isNameTaken ? handler.tool : nameOf(entry.ref);
  const { inputSchema, outputSchema } = signature;
  return {
    entry,
    listing: { name, description: entry.description ?? undefined, inputSchema, outputSchema, annotations },
    signature,
    roles: bindings?.get(entry.ref)?.roles,
    reachesServer: host.program.toolsReachableFrom(entry).some((tool) => importedBy(host, tool)),
    isRead: annotations.readOnlyHint === true,
    readArguments(args): unknown {
      const inputs = signature.decodeArguments(args);
      const fault = checkArguments(host.program, entry.takes, inputs);
      if (!fault) return inputs;
      const { message, help } = signature.inClientNames(fault);
      throw new ToubaError("EntryInputSchemaInvalid", `the inputs do not fit ${name}: ${message}`, { help });
    },
  };
}

function offersOf(host: Host, server: OfferedServer): Offer[] {
  return server.pins.tools.flatMap((pinned) => {
    const entry = host.program.find(serverToolRef(server.name, pinned.name)) as ServerTool | undefined;
    if (entry?.server !== server.name || isFeatureTool(pinned.name)) return [];
    const { effect_contract: contract, roles } = host.bound!.manifest.value.bindings.get(entry.ref)!;
    return {
      entry,
      listing: { ...pinned, name: server.prefix + pinned.name },
      server,
      roles,
      reachesServer: true,
      // The server's pinned hint exempts no call from a check. It only spares a cancelled read the wait for an
      // operator.
      isRead: contract ? contract.kind === "none" : objectOf(pinned.annotations).readOnlyHint === true,
      readArguments: (args) => args,
    };
  });
}

/** Clients skip their own confirmation because of these hints, so each one assumes the worst when in doubt. */
function annotate({ program, bound }: Host, entry: Callable): Json {
  const reached = program.reachableFrom(entry);
  const tools = reached.filter((each) => each.kind === "tool")
    .map((tool) => ({ tool, binding: bound?.manifest.value.bindings.get(tool.ref) }));
  const isReadOnly = tools.every(({ binding }) => binding?.effect_contract?.kind === "none");
  const isEnclosed = tools.every(({ tool, binding }) => binding && staysInside(effectivePermissions(tool, binding)));
  return {
    readOnlyHint: isReadOnly,
    destructiveHint: !isReadOnly,
    // An idempotency key covers the retries of one call. A second call is a second effect.
    idempotentHint: isReadOnly,
    openWorldHint: !isEnclosed || reached.some(({ kind }) => kind === "agent"),
  };
}

function staysInside({ layers, opened }: Permissions): boolean {
  return layers.length > 0 && !opened.includes("network_hosts") && !opened.includes("commands");
}
