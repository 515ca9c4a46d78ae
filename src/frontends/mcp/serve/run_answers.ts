import type { Callable, Fields, Ref } from "../../../core/air/model.ts";
import { isClean } from "../../../core/authority/leaks/leaks.ts";
import {
  type Feature,
  FEATURE_TOOLS,
  isServerTool,
  serverToolRef,
} from "../../../core/authority/servers/server_refs.ts";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { documentOf } from "../../../core/json/jsonc.ts";
import { withDoubles } from "../../../core/json/with_doubles.ts";
import { hasEnded } from "../../../core/runtime/phase.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import type { RunService } from "../../../host/run_service.ts";
import { ClientCalls, type Standing } from "../../../host/scheduler/client_calls.ts";
import type { Scheduler } from "../../../host/scheduler/scheduler.ts";
import type { UntrustedMark } from "../../../host/untrusted_mark.ts";
import {
  INTERNAL_ERROR,
  INVALID_PARAMS,
  type Json,
  objectOf,
  RpcError,
  URL_ELICITATION_REQUIRED,
} from "../../../platform/mcp/protocol.ts";
import type { Exchange } from "./exchange.ts";
import type { OfferedServer } from "./offered_servers.ts";
import type { Offer } from "./offers.ts";
import type { GatewayOptions } from "./operator.ts";
import { People } from "./people.ts";
import { fromServer, MessageForwarder } from "./message_forwarder.ts";
import type { Session } from "./session.ts";
import { asReplay, explain, outcomeUnknown, pendingMeta, refusal, stillWaiting, toolResult } from "./tool_result.ts";

/** Answers the requests that go through the gate. It turns each into a call, and that call's run into an MCP result. */
export class RunAnswers {
  readonly calls: ClientCalls;
  readonly people: People;
  readonly forwarder: MessageForwarder;

  constructor(
    private readonly service: RunService,
    runs: Scheduler | undefined,
    private readonly mark: UntrustedMark,
    sessions: ReadonlySet<Session>,
    private readonly options: GatewayOptions,
  ) {
    const { operator } = options;
    this.people = new People(runs, options);
    this.calls = new ClientCalls(service, runs, {
      onResult: (result) => {
        operator.onRun(result);
        if (hasEnded(result)) this.people.withdraw(result.run_id);
      },
      onFault: ({ diagnostics }) => operator.report(diagnostics),
    });
    this.forwarder = new MessageForwarder(service.host, sessions, mark, operator);
  }

  /** A hidden tool and one that does not exist get the same error. */
  async notOffered(exchange: Exchange, tool: Ref): Promise<RpcError> {
    const error = new ToubaError("EntryNotFound", "no such tool is offered", {
      help: "see the manifest's tools, and --expose",
    });
    await this.#recordRefusal(exchange, tool, error);
    return new RpcError({ code: INVALID_PARAMS, message: explain(error.diagnostics[0]!, exchange.session.identity) });
  }

  /** Rejects only with the server's own JSON-RPC error. */
  async toCall(exchange: Exchange, offer: Offer): Promise<Json> {
    const { identity } = exchange.session;
    const args = exchange.params.arguments ?? {};
    try {
      const inputs = offer.readArguments(offer.server ? args : withDoubles(args));
      const { report, replayOf, isUnknown, comment } = await this.#call(exchange, offer, offer.listing.name, inputs);
      await this.mark.beforeResult(exchange.caller, report);
      if (isUnknown) return outcomeUnknown(report);
      const result = (offer.server && reportedBy(offer.server, report)) ?? toolResult(report, offer, identity, comment);
      return replayOf === undefined ? result : asReplay(result, replayOf);
    } catch (thrown) {
      if (thrown instanceof RpcError) throw thrown;
      const error = this.#masked(asToubaError(thrown));
      this.options.operator.report(error.diagnostics);
      if (error.code === "EntryInputSchemaInvalid") await this.#recordRefusal(exchange, offer.entry.ref, error);
      return refusal(error.diagnostics[0]!, identity);
    }
  }

  /** For a request of a forwarded feature. Rejects with an `RpcError`. */
  async toForwarded(
    exchange: Exchange,
    server: OfferedServer,
    feature: Feature,
    method: string,
    params: Json,
  ): Promise<Json> {
    const { subscriptions } = this.forwarder;
    if (method === "resources/unsubscribe") {
      subscriptions.remove(exchange, params.uri);
      // The server would end the subscription for the identity's other clients too.
      if (subscriptions.urisOf(exchange.session.identity.subject_ref, server.name).includes(params.uri)) return {};
    }
    const entry = this.service.host.program.callable(serverToolRef(server.name, FEATURE_TOOLS[feature]));
    const target = { entry, reachesServer: true, isRead: true };
    const { report } = await this.#call(exchange, target, `${method} of ${server.name}`, { method, params });
    // Clients list resources when they connect, and no model reads that list, so listing sets no mark.
    if (method === "resources/read" || method === "prompts/get") await this.mark.beforeResult(exchange.caller, report);
    if (report.status === "success") {
      if (method === "resources/subscribe") subscriptions.add(exchange, server.name, params.uri);
      return report.result as Json;
    }
    reportedBy(server, report);
    const [error] = report.errors;
    const why = error ? explain(error, exchange.session.identity) : String(report.reason);
    if (hasEnded(report)) throw new RpcError({ code: INTERNAL_ERROR, message: why });
    throw new RpcError({ code: INTERNAL_ERROR, message: stillWaiting(report), data: { _meta: pendingMeta(report) } });
  }

  async #call(
    exchange: Exchange,
    { entry, reachesServer, isRead }: Pick<Offer, "entry" | "reachesServer" | "isRead">,
    name: string,
    inputs: unknown,
  ): Promise<Standing> {
    const { caller } = exchange;
    await this.mark.beforeFirstCall(caller);
    const standing = await this.calls.make({
      request: {
        ...this.options.budgets,
        ...caller,
        entry,
        inputs: documentOf("the arguments", inputs),
        meta: metaFor(entry, exchange),
        isServed: reachesServer,
      },
      client: {
        ...this.forwarder.clientFor(exchange, entry),
        waitForPeople: () => this.people.waitFor(exchange, name),
      },
      session: exchange.sessionId,
      isSessionless: exchange.session.id === undefined,
      isRead,
      cancelled: exchange.signal,
      unheard: exchange.unheard,
      delivery: exchange.delivery,
      staysOpen: this.people.waitFor(exchange, name),
    });
    if (hasEnded(standing.report)) this.people.withdraw(standing.report.run_id);
    return standing;
  }

  async #recordRefusal({ caller: { initiator }, params }: Exchange, tool: Ref, error: ToubaError): Promise<void> {
    await this.service.recordRefusal({ tool, initiator, args: params.arguments ?? {}, error })
      .catch((thrown) => this.options.operator.report(asToubaError(thrown).diagnostics));
  }

  /** An error about the arguments may quote a key that the client chose, and that key could be a secret. */
  #masked(error: ToubaError): ToubaError {
    if (isClean(this.service.host.secrets, error.message)) return error;
    return new ToubaError(error.code, "the reason is withheld, since it may hold a secret", { help: error.help });
  }
}

/** Keys of `_meta` that are Touba's to write, or that belong to the client's own revision. */
const OWN_META = /^(touba\/|io\.modelcontextprotocol\/(protocolVersion|clientInfo|clientCapabilities|logLevel)$)/;

/** The part of a request's `_meta` that is for the server. A program's tool is told only whether progress is wanted. */
function metaFor(entry: Callable, { meta }: Exchange): Fields | undefined {
  const passed = Object.entries(meta).filter(([key]) =>
    isServerTool(entry) ? !OWN_META.test(key) : key === "progressToken"
  );
  return passed.length > 0 ? Object.fromEntries(passed) as Fields : undefined;
}

/** The server's own complete error. It is returned if it is a tool result, and thrown if it is a JSON-RPC error. */
function reportedBy(server: OfferedServer, { reported }: RunReport): Json | undefined {
  if (!reported) return undefined;
  if ("result" in reported) return reported.result;
  if (reported.error.code !== URL_ELICITATION_REQUIRED) throw new RpcError(reported.error);
  // This error makes the client show elicitations, so it is forwarded under the same rules as they are.
  if (!server.forward.includes("elicitation")) return undefined;
  const data = objectOf(reported.error.data);
  const elicitations = [data.elicitations ?? []].flat().map((elicitation) =>
    fromServer(server.name, objectOf(elicitation))
  );
  throw new RpcError({ ...reported.error, data: { ...data, elicitations } });
}
