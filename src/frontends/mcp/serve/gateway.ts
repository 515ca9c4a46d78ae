import { refuseLeak } from "../../../core/authority/leaks/leaks.ts";
import type { Listed } from "../../../core/authority/servers/pins.ts";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { asText } from "../../../core/json/as_text.ts";
import { publicText } from "../../../core/runtime/gate/outcome.ts";
import { within } from "../../../core/runtime/within.ts";
import type { OpenHost } from "../../../host/open_host.ts";
import { callerOf, type Identity } from "../../../host/rights.ts";
import type { RunService } from "../../../host/run_service.ts";
import { checkHardened } from "../../../host/run_spec.ts";
import type { Scheduler } from "../../../host/scheduler/scheduler.ts";
import { UntrustedMark } from "../../../host/untrusted_mark.ts";
import { INTERNAL_ERROR, type Json, objectOf, RpcError } from "../../../platform/mcp/protocol.ts";
import { Catalogue } from "./catalogue.ts";
import type { Exchange } from "./exchange.ts";
import { Features } from "./features.ts";
import { withObjectContent, withObjectSchema } from "./object_results.ts";
import { type Greeting, isVisible, type OfferedServer } from "./offered_servers.ts";
import type { GatewayOptions } from "./operator.ts";
import { RunAnswers } from "./run_answers.ts";
import type { Session, SessionHost } from "./session.ts";
import { explain } from "./tool_result.ts";

const HEARTBEAT_MS = 2000;
/** After a server sends its own progress, Touba sends no heartbeat for this long. */
const SILENCE_MS = 10_000;
/** How long a list of tools waits for a running server to say which it still has. */
const LIST_TIMEOUT_MS = 1000;

/** What Touba offers over MCP, to any number of sessions. Every call is a run of the service that it is given. */
export class Gateway implements SessionHost {
  readonly #sessions = new Set<Session>();
  readonly #mark: UntrustedMark;
  readonly #answers: RunAnswers;
  #catalogue!: Catalogue;
  #features!: Features;
  /** Cached by the caller's roles. */
  readonly #greetings = new Map<string, Greeting>();

  /** Throws if it cannot offer the entries and servers in `options`. `runs` is absent where there is no journal. */
  constructor(
    private readonly service: RunService,
    runs: Scheduler | undefined,
    private readonly options: GatewayOptions,
  ) {
    this.#mark = new UntrustedMark(service, options.startUntrusted ?? false);
    this.#answers = new RunAnswers(service, runs, this.#mark, this.#sessions, options);
    const catalogue = this.#catalogueOf(service.host, options.servers);
    const { servers, warnings: [warning] } = catalogue;
    if (servers.length + options.entries.length === 0 && warning) {
      throw ToubaError.of({ ...warning, severity: "error" });
    }
    this.#offer(catalogue);
  }

  get offeredNames(): string[] {
    return [...this.#catalogue.offers.keys()];
  }

  /**
   * Throws if the gateway could not work under a new manifest. Otherwise it returns a function that commits the change.
   */
  prepareFor(host: OpenHost): () => void {
    const { servers: wanted = [] } = this.options;
    const left = wanted.filter((name) => host.bound?.manifest.value.servers.has(name));
    // If every server that the operator named has been removed, offer none. An empty list would mean all of them.
    const isGone = wanted.length > 0 && left.length === 0;
    const catalogue = this.#catalogueOf(host, isGone ? "none" : left);
    return () => {
      const before = this.#catalogue;
      this.#offer(catalogue);
      for (const session of this.#sessions) {
        announce(session, before.listsFor(session.identity), catalogue.listsFor(session.identity));
      }
    };
  }

  /** Gives a session the roles and rights that its identity has now. */
  reidentify(session: Session, identity: Identity): void {
    const before = this.#catalogue.listsFor(session.identity);
    session.identity = identity;
    announce(session, before, this.#catalogue.listsFor(identity));
  }

  open(session: Session): void {
    this.#sessions.add(session);
    // If the mark cannot be written, the identity's first call tries again, and says why.
    this.#mark.beforeFirstCall({ ...callerOf(session.identity), conversation: session.conversation })?.catch(() => {});
  }

  onDisconnected({ id }: Session): void {
    if (id !== undefined) void this.#answers.calls.release(id);
  }

  onEnded(session: Session): void {
    this.#sessions.delete(session);
    if (session.conversation?.startsWith("session:")) void this.#answers.calls.endConversation(session.conversation);
  }

  greeting(identity: Identity): Greeting {
    const key = JSON.stringify(identity.roles ?? null);
    return this.#greetings.getOrInsertComputed(key, () => this.#scanned(this.#catalogue.greeting(identity)));
  }

  async answer(exchange: Exchange): Promise<Json> {
    const { method } = exchange;
    await this.service.refresh();
    if (method === "tools/list") {
      const tools = await this.#listTools(exchange.session.identity);
      return this.#scanned({ tools: exchange.isStateless ? tools : tools.map(withObjectSchema) });
    }
    if (method === "prompts/list") return this.#scanned(await this.#features.answer(exchange));
    const heartbeat = exchange.wantsProgress ? setInterval(() => sendHeartbeat(exchange), HEARTBEAT_MS) : undefined;
    try {
      await this.#answers.forwarder.heldRoots.askThrough(exchange);
      return await (method === "tools/call" ? this.#callTool(exchange) : this.#features.answer(exchange));
    } finally {
      clearInterval(heartbeat);
    }
  }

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
    for (const { name } of this.#catalogue.servers.filter(({ forward }) => forward.includes("roots"))) {
      for (const connection of this.service.host.servers?.connectionsOf(subject_ref, name) ?? []) {
        connection.notify("notifications/roots/list_changed");
      }
    }
  }

  /** The input schema of a tool that the identity is offered. */
  inputSchemaOf(name: unknown, identity: Identity): unknown {
    const offer = this.#catalogue.offers.get(name as string);
    return offer && isVisible(offer, identity) ? offer.listing.inputSchema : undefined;
  }

  reachesServer({ method, params }: Exchange): boolean {
    return method !== "tools/call" || this.#catalogue.offers.get(params.name as string)?.reachesServer === true;
  }

  asRpcError(thrown: unknown, identity: Identity): RpcError {
    if (thrown instanceof RpcError) return thrown;
    const { diagnostics } = asToubaError(thrown);
    this.options.operator.report(diagnostics);
    return new RpcError({ code: INTERNAL_ERROR, message: explain(diagnostics[0]!, identity) });
  }

  /** From now on, a call that needs a person returns as pending at once. */
  stopWaiting(): void {
    this.#answers.people.stopWaiting();
  }

  /** Cancels the requests that are still under way, and resolves when the journal knows what each was told. */
  async close(): Promise<void> {
    for (const session of this.#sessions) session.cancelAll();
    await Promise.all([...this.#sessions].map((session) => session.endInput()));
    await this.#answers.calls.close();
  }

  #catalogueOf(host: OpenHost, servers: string[] | "none" | undefined): Catalogue {
    checkHardened(host, this.options.budgets.limits);
    this.#mark.check(host);
    return new Catalogue(host, this.options.entries, servers);
  }

  #offer(catalogue: Catalogue): void {
    this.#catalogue = catalogue;
    this.#features = new Features(catalogue.servers, (...request) => this.#answers.toForwarded(...request));
    this.#greetings.clear();
    this.options.operator.report(catalogue.warnings);
  }

  /** The pinned tools, less those that a running server has withdrawn. It starts no server. */
  async #listTools(identity: Identity): Promise<Listed[]> {
    const live = new Map<OfferedServer | undefined, ReadonlyMap<string, unknown>>();
    const listings = this.#catalogue.servers.flatMap((server) =>
      (this.service.host.servers?.connectionsOf(identity.subject_ref ?? "", server.name) ?? [])
        .filter(({ hasServed }) => hasServed)
        .map((connection) => connection.list("tools").then((tools) => live.set(server, tools), () => {}))
    );
    await within(LIST_TIMEOUT_MS, Promise.all(listings));
    return this.#catalogue.offersTo(identity)
      .filter(({ server, listing }) => live.get(server)?.has(listing.name.slice(server!.prefix.length)) ?? true)
      .map(({ listing }) => listing);
  }

  async #callTool(exchange: Exchange): Promise<Json> {
    const offer = this.#catalogue.offers.get(exchange.params.name as string);
    if (!offer || !isVisible(offer, exchange.session.identity)) {
      const ref = offer?.entry.ref ?? this.#catalogue.refOf(asText(exchange.params.name));
      throw await this.#answers.notOffered(exchange, publicText(this.service.host.secrets.current().guard, ref));
    }
    const result = await this.#answers.toCall(exchange, offer);
    if (offer.server && this.#catalogue.servers.length > 1) this.#features.noteLinks(offer.server, result);
    return exchange.isStateless ? result : withObjectContent(offer.listing, result);
  }

  /** Pins were scanned for secrets when they were written, but the secrets profile may have gained one since. */
  #scanned<T>(value: T): T {
    refuseLeak(this.service.host.secrets.current().guard, value, "SecretValueInResult", "what is offered");
    return value;
  }
}

function announce(session: Session, before: Record<string, string>, after: Record<string, string>): void {
  for (const list in after) if (before[list] !== after[list]) session.notify(`notifications/${list}/list_changed`, {});
}

function sendHeartbeat(exchange: Exchange): void {
  if (performance.now() - (exchange.progressAt ?? -Infinity) > SILENCE_MS) exchange.progress({});
}
