import type { Callable } from "../../../core/air/model.ts";
import { serverToolRef } from "../../../core/authority/servers/server_refs.ts";
import { refuseLeak } from "../../../core/authority/leaks/leaks.ts";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import type { Diagnostic } from "../../../core/errors/diagnostic.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { asText } from "../../../core/json/as_text.ts";
import { publicText } from "../../../core/runtime/gate/outcome.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import type { RunService } from "../../../host/run_service.ts";
import { type Budgets, checkHardened } from "../../../host/run_spec.ts";
import { INTERNAL_ERROR, type Json, objectOf, RpcError } from "../../../platform/mcp/protocol.ts";
import { within } from "../../../core/runtime/within.ts";
import type { Exchange } from "./exchange.ts";
import { Features } from "./features.ts";
import { chooseServers, type Greeting, greetingOf, isVisible, type OfferedServer } from "./offered_servers.ts";
import { makeOffers, type Offer } from "./offers.ts";
import { RunAnswers } from "./run_answers.ts";
import type { Identity, Session } from "./session.ts";
import { explain } from "./tool_result.ts";

/** Reports to the operator, which the client never sees. */
export interface Operator {
  onRun(report: RunReport): void;
  report(diagnostics: Diagnostic[]): void;
  note(line: string): void;
}

export interface GatewayOptions {
  /** The program's own callables that are offered. */
  entries: Callable[];
  /** Which of the manifest's servers are. With none named, all are. */
  servers?: string[];
  budgets: Budgets;
  approvalWaitMs?: number;
  startUntrusted?: boolean;
  operator: Operator;
}

const HEARTBEAT_MS = 2000;
/** A server that sends progress of its own is left to it for this long. */
const SILENCE_MS = 10_000;
/** How long a list of tools waits for a running server to say which it still has. */
const LIST_TIMEOUT_MS = 1000;

/** What Touba offers over MCP, to any number of sessions. Every call is a run of the service that it is given. */
export class Gateway {
  readonly sessions = new Set<Session>();
  readonly offers: Map<string, Offer>;
  readonly #servers: OfferedServer[];
  readonly #operator: Operator;
  readonly #answers: RunAnswers;
  readonly #features: Features;
  readonly #greetings = new Map<string, Greeting>();

  /** Throws if it cannot offer what it was told to. */
  constructor(private readonly service: RunService, options: GatewayOptions) {
    const { host } = service;
    const { entries, budgets, operator } = options;
    const { servers = [], warnings = [] } = host.bound ? chooseServers(host.bound.manifest, options.servers) : {};
    if (servers.length + entries.length === 0 && warnings[0]) {
      throw ToubaError.of({ ...warnings[0], severity: "error" });
    }
    this.offers = makeOffers(host, entries, servers);
    checkHardened(host, budgets.limits);
    operator.report(warnings);
    this.#servers = servers;
    this.#operator = operator;
    this.#answers = new RunAnswers(service, this.sessions, options);
    this.#features = new Features(servers, (...request) => this.#answers.toForwarded(...request));
  }

  open(session: Session): void {
    this.sessions.add(session);
    // If the mark cannot be written, the identity's first call tries again, and says why.
    this.#answers.mark.beforeFirstCall(session.identity)?.catch(() => {});
  }

  greeting(identity: Identity): Greeting {
    const key = JSON.stringify(identity.roles ?? []);
    if (!this.#greetings.has(key)) {
      const offers = this.#offersTo(identity);
      const servers = this.#servers.filter((server) =>
        isVisible(server, identity) || offers.some((offer) => offer.server === server)
      );
      const seen = servers.map((server) => isVisible(server, identity) ? server : { ...server, features: [] });
      this.#greetings.set(key, this.#scanned(greetingOf(seen, offers.some(({ server }) => !server))));
    }
    return this.#greetings.get(key)!;
  }

  /** Rejects with what `asRpcError` takes. */
  async answer(exchange: Exchange): Promise<Json> {
    const { method } = exchange;
    if (method === "tools/list") return this.#scanned({ tools: await this.#listTools(exchange.session.identity) });
    if (method === "prompts/list") return this.#scanned(await this.#features.answer(exchange));
    const heartbeat = exchange.wantsProgress ? setInterval(() => sendHeartbeat(exchange), HEARTBEAT_MS) : undefined;
    try {
      return await (method === "tools/call" ? this.#callTool(exchange) : this.#features.answer(exchange));
    } finally {
      clearInterval(heartbeat);
    }
  }

  /** Grants what it can of a stateless client's wish to be told of changes. */
  async subscribe(exchange: Exchange, wanted: Json): Promise<Json> {
    const { capabilities } = this.greeting(exchange.session.identity);
    const lists = ["tools", "prompts", "resources"].filter((each) =>
      wanted[`${each}ListChanged`] && objectOf(capabilities[each]).listChanged
    );
    const granted: Json = Object.fromEntries(lists.map((each) => [`${each}ListChanged`, true]));
    const uris = wanted.resourceSubscriptions;
    if (!Array.isArray(uris) || uris.length === 0 || !objectOf(capabilities.resources).subscribe) return granted;
    for (const uri of uris) await this.#features.toOwner(exchange, "resources/subscribe", { uri });
    return { ...granted, resourceSubscriptions: uris };
  }

  onRootsChanged({ subject_ref = "" }: Identity): void {
    for (const { name } of this.#servers.filter(({ forward }) => forward.includes("roots"))) {
      for (const connection of this.service.host.servers?.connectionsOf(subject_ref, name) ?? []) {
        connection.notify("notifications/roots/list_changed");
      }
    }
  }

  reachesServer({ method, params }: Exchange): boolean {
    return method !== "tools/call" || this.offers.get(params.name as string)?.reachesServer === true;
  }

  asRpcError(thrown: unknown, identity: Identity): RpcError {
    if (thrown instanceof RpcError) return thrown;
    const { diagnostics } = asToubaError(thrown);
    this.#operator.report(diagnostics);
    return new RpcError({ code: INTERNAL_ERROR, message: explain(diagnostics[0]!, identity) });
  }

  /** From now on a call that needs a person says so at once. */
  stopWaiting(): void {
    this.#answers.calls.stopWaiting();
  }

  /** Cancels what is still under way, and resolves when it has ended. */
  async close(): Promise<void> {
    for (const session of this.sessions) session.cancelAll();
    await Promise.all([...[...this.sessions].map((session) => session.endInput()), this.#answers.runs.close()]);
  }

  #offersTo(identity: Identity): Offer[] {
    return [...this.offers.values()].filter((offer) => isVisible(offer, identity));
  }

  /** The pinned tools, less those that a running server has withdrawn. It starts no server. */
  async #listTools(identity: Identity): Promise<Json[]> {
    const live = new Map<OfferedServer | undefined, ReadonlyMap<string, unknown>>();
    const listings = this.#servers.flatMap((server) =>
      (this.service.host.servers?.connectionsOf(identity.subject_ref ?? "", server.name) ?? [])
        .filter(({ hasServed }) => hasServed)
        .map((connection) => connection.list("tools").then((tools) => live.set(server, tools), () => {}))
    );
    await within(LIST_TIMEOUT_MS, Promise.all(listings));
    return this.#offersTo(identity)
      .filter(({ server, listing }) => live.get(server)?.has(listing.name.slice(server!.prefix.length)) ?? true)
      .map(({ listing }) => listing);
  }

  async #callTool(exchange: Exchange): Promise<Json> {
    const offer = this.offers.get(exchange.params.name as string);
    if (!offer || !isVisible(offer, exchange.session.identity)) {
      throw await this.#answers.notOffered(exchange, offer?.entry.ref ?? this.#refOf(asText(exchange.params.name)));
    }
    const result = await this.#answers.toCall(exchange, offer);
    if (offer.server && this.#servers.length > 1) this.#features.noteLinks(offer.server, result);
    return result;
  }

  /** The ref that a name which is not offered would have had. */
  #refOf(name: string): string {
    const ownName = ({ prefix }: OfferedServer): string | undefined =>
      name.startsWith(prefix) ? name.slice(prefix.length) : undefined;
    const server = this.#servers.find((each) => each.pins.tools.some((tool) => tool.name === ownName(each))) ??
      (this.#servers.length === 1 ? this.#servers[0] : undefined);
    const ref = server ? serverToolRef(server.name, ownName(server) ?? name) : `tool:mcp/${name}`;
    return publicText(this.service.host.secrets.current().guard, ref);
  }

  /** Pins were scanned when they were written, and the profile may have gained a secret since. */
  #scanned<T>(value: T): T {
    refuseLeak(this.service.host.secrets.current().guard, value, "SecretValueInResult", "what is offered");
    return value;
  }
}

function sendHeartbeat(exchange: Exchange): void {
  if (performance.now() - (exchange.progressAt ?? -Infinity) > SILENCE_MS) exchange.progress({});
}
