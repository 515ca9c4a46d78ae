import type { Listed } from "../../../core/authority/servers/pins.ts";
import type { Feature } from "../../../core/authority/servers/server_refs.ts";
import { asText } from "../../../core/json/as_text.ts";
import {
  INVALID_PARAMS,
  type Json,
  methodNotFound,
  objectOf,
  RESOURCE_NOT_FOUND,
  RpcError,
} from "../../../platform/mcp/protocol.ts";
import { within } from "../../../core/runtime/within.ts";
import type { Exchange } from "./exchange.ts";
import { isVisible, type OfferedServer } from "./offered_servers.ts";

/** Sends a request to a server, through the gate. Rejects with an `RpcError`. */
export type Forward = (
  exchange: Exchange,
  server: OfferedServer,
  feature: Feature,
  method: string,
  params: Json,
) => Promise<Json>;

const LISTS = { "resources/list": "resources", "resources/templates/list": "resourceTemplates" } as const;
const LIST_TIMEOUT_MS = 15_000;
const MAX_PAGES = 100;
/** How many addresses are remembered for each server. */
const MAX_KNOWN_URIS = 10_000;

/** Merges the resources, prompts and completions of the servers that forward them, so the client sees one server. */
export class Features {
  /** The URIs and templates that each server has named, which tell which server owns a resource. */
  readonly #known = new Map<OfferedServer, Set<string>>();

  constructor(private readonly servers: OfferedServer[], private readonly forward: Forward) {}

  async answer(exchange: Exchange): Promise<Json> {
    const { method } = exchange;
    const { _meta, inputResponses: _responses, requestState: _state, ...params } = exchange.params;
    switch (method) {
      case "prompts/list":
        return {
          prompts: this.#prompts(exchange).map(({ server, prompt }) => ({
            ...prompt,
            name: server.prefix + prompt.name,
          })),
        };
      case "prompts/get": {
        const { server, prompt } = this.#promptNamed(exchange, params.name);
        return await this.forward(exchange, server, "prompts", method, { ...params, name: prompt.name });
      }
      case "resources/list":
      case "resources/templates/list":
        return await this.#list(exchange, method, params);
      case "resources/read":
      case "resources/subscribe":
      case "resources/unsubscribe":
        return await this.toOwner(exchange, method, params);
      case "completion/complete":
        return await this.#complete(exchange, params);
      default:
        throw methodNotFound();
    }
  }

  async toOwner(exchange: Exchange, method: string, params: Json): Promise<Json> {
    return await this.forward(exchange, await this.#ownerOf(exchange, params.uri), "resources", method, params);
  }

  /** A tool's result may link to a resource that no list holds. */
  noteLinks(server: OfferedServer, { content }: Json): void {
    if (!Array.isArray(content) || !server.features.includes("resources")) return;
    for (const block of content) this.#note(server, block.uri ?? block.resource?.uri);
  }

  #having({ session: { identity } }: Exchange, feature: Feature): OfferedServer[] {
    const servers = this.servers.filter((server) => server.features.includes(feature) && isVisible(server, identity));
    if (servers.length === 0) throw methodNotFound();
    return servers;
  }

  #prompts(exchange: Exchange): { server: OfferedServer; prompt: Listed }[] {
    return this.#having(exchange, "prompts").flatMap((server) =>
      server.pins.prompts.map((prompt) => ({ server, prompt }))
    );
  }

  #promptNamed(exchange: Exchange, name: unknown): { server: OfferedServer; prompt: Listed } {
    const found = this.#prompts(exchange).find(({ server, prompt }) => server.prefix + prompt.name === name);
    if (found) return found;
    throw new RpcError({ code: INVALID_PARAMS, message: "EntryNotFound: no such prompt is offered" });
  }

  async #complete(exchange: Exchange, params: Json): Promise<Json> {
    const ref = objectOf(params.ref);
    const named = ref.type === "ref/prompt" ? this.#promptNamed(exchange, ref.name) : undefined;
    const server = named?.server ?? await this.#ownerOf(exchange, ref.uri);
    if (!server.pins.capabilities.completions) return { completion: { values: [] } };
    const own = named ? { ...params, ref: { ...ref, name: named.prompt.name } } : params;
    return await this.forward(exchange, server, named ? "prompts" : "resources", "completion/complete", own);
  }

  /** Merges several servers' lists into one page. A server that fails or hangs is left out. */
  async #list(exchange: Exchange, method: keyof typeof LISTS, params: Json): Promise<Json> {
    const servers = this.#having(exchange, "resources");
    if (servers.length === 1) return await this.forward(exchange, servers[0]!, "resources", method, params);
    const lists = await Promise.all(
      servers.map((server) => within(LIST_TIMEOUT_MS, this.#wholeList(exchange, server, method).catch(() => []))),
    );
    return { [LISTS[method]]: lists.flatMap((list) => list ?? []) };
  }

  async #wholeList(exchange: Exchange, server: OfferedServer, method: keyof typeof LISTS): Promise<unknown[]> {
    const pages: unknown[] = [];
    const cursors = new Set<unknown>();
    for (let params = {}; pages.length < MAX_PAGES;) {
      const { [LISTS[method]]: page, nextCursor: cursor } = await this.forward(
        exchange,
        server,
        "resources",
        method,
        params,
      );
      pages.push(Array.isArray(page) ? page : []);
      if (typeof cursor !== "string" || cursors.has(cursor)) break;
      cursors.add(cursor);
      params = { cursor };
    }
    const items = new Map(pages.flat().map((item) => [objectOf(item).uri ?? objectOf(item).uriTemplate, item]));
    for (const uri of items.keys()) this.#note(server, uri);
    return [...items.values()];
  }

  /** A URI is sent only to the server that has named it, since the URI itself may be private. */
  async #ownerOf(exchange: Exchange, uri: unknown): Promise<OfferedServer> {
    const servers = this.#having(exchange, "resources");
    if (servers.length === 1) return servers[0]!;
    const find = (): OfferedServer | undefined => {
      const fits = servers.map((server) => bestFit(this.#known.get(server) ?? [], asText(uri)));
      return Math.max(...fits) > 0 ? servers[fits.indexOf(Math.max(...fits))] : undefined;
    };
    if (!find()) {
      await Promise.all(
        (["resources/list", "resources/templates/list"] as const).map((method) => this.#list(exchange, method, {})),
      );
    }
    const owner = find();
    if (owner) return owner;
    throw new RpcError({ code: RESOURCE_NOT_FOUND, message: "Resource not found", data: { uri } });
  }

  #note(server: OfferedServer, uri: unknown): void {
    if (typeof uri !== "string") return;
    const known = this.#known.getOrInsert(server, new Set()).add(uri);
    if (known.size > MAX_KNOWN_URIS) known.delete(known.values().next().value!);
  }
}

/** Scores the best match for `uri`: infinite if it is exact, or else the length of a template's fixed prefix. */
function bestFit(known: Iterable<string>, uri: string): number {
  let best = 0;
  for (const each of known) {
    if (each === uri) return Infinity;
    const fixed = each.indexOf("{");
    if (fixed > best && uri.startsWith(each.slice(0, fixed))) best = fixed;
  }
  return best;
}
