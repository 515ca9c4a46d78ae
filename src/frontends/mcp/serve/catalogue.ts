import type { Callable, Ref } from "../../../core/air/model.ts";
import { type Feature, serverToolRef } from "../../../core/authority/servers/server_refs.ts";
import type { Diagnostic } from "../../../core/errors/diagnostic.ts";
import type { Host } from "../../../core/runtime/ports/host.ts";
import type { Identity } from "../../../host/rights.ts";
import { chooseServers, type Greeting, greetingOf, isVisible, type OfferedServer } from "./offered_servers.ts";
import { makeOffers, type Offer } from "./offers.ts";

/** What a gateway offers under one manifest and its pins. */
export class Catalogue {
  readonly servers: OfferedServer[];
  readonly offers: Map<string, Offer>;
  /** What the operator should know of the manifest's servers. */
  readonly warnings: Diagnostic[];

  /** Throws if it cannot offer these entries and servers. */
  constructor(host: Host, entries: Callable[], serverNames: string[] | "none" | undefined) {
    const { servers = [], warnings = [] } = host.bound && serverNames !== "none"
      ? chooseServers(host.bound.manifest, serverNames)
      : {};
    [this.servers, this.warnings] = [servers, warnings];
    this.offers = makeOffers(host, entries, servers);
  }

  offersTo(identity: Identity): Offer[] {
    return [...this.offers.values()].filter((offer) => isVisible(offer, identity));
  }

  greeting(identity: Identity): Greeting {
    const offers = this.offersTo(identity);
    const offering = new Set(offers.map(({ server }) => server));
    const seen = this.servers.flatMap((server) => {
      if (isVisible(server, identity)) return server;
      return offering.has(server) ? { ...server, features: [] } : [];
    });
    return greetingOf(seen, offering.has(undefined));
  }

  /** Each list as an identity sees it, serialised so that two versions can be compared. */
  listsFor(identity: Identity): Record<"tools" | "prompts" | "resources", string> {
    const having = (feature: Feature): OfferedServer[] =>
      this.servers.filter((server) => server.features.includes(feature) && isVisible(server, identity));
    return {
      tools: JSON.stringify(this.offersTo(identity).map(({ listing }) => listing)),
      prompts: JSON.stringify(having("prompts").map(({ prefix, pins }) => [prefix, pins.prompts])),
      resources: having("resources").map(({ name }) => name).join(),
    };
  }

  /** The ref under which to audit a call to a tool that is not offered. */
  refOf(name: string): Ref {
    const { servers } = this;
    const ownName = ({ prefix }: OfferedServer): string | undefined =>
      name.startsWith(prefix) ? name.slice(prefix.length) : undefined;
    const server = servers.find((each) => each.pins.tools.some((tool) => tool.name === ownName(each))) ??
      (servers.length === 1 ? servers[0] : undefined);
    return server ? serverToolRef(server.name, ownName(server) ?? name) : `tool:mcp/${name}`;
  }
}
