import { isClean } from "../../../core/authority/leaks/leaks.ts";
import { type Feature, FEATURE_TOOLS, serverToolRef } from "../../../core/authority/servers/server_refs.ts";
import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { mayHoldLongInteger, parseExact } from "../../../core/json/long_integer.ts";
import type { RunReport } from "../../../core/runtime/result.ts";
import type { RunService } from "../../../host/run_service.ts";
import {
  INTERNAL_ERROR,
  INVALID_PARAMS,
  type Json,
  objectOf,
  RpcError,
  URL_ELICITATION_REQUIRED,
} from "../../../platform/mcp/protocol.ts";
import { Calls } from "./calls.ts";
import type { Exchange } from "./exchange.ts";
import type { GatewayOptions, Operator } from "./gateway.ts";
import type { OfferedServer } from "./offered_servers.ts";
import type { Offer } from "./offers.ts";
import { fromServer, Relay } from "./relay.ts";
import { ServedRuns } from "./served_runs.ts";
import type { Identity, Session } from "./session.ts";
import { explain, mayHaveActed, refusal, toolResult } from "./tool_result.ts";
import { UntrustedMark } from "./untrusted_mark.ts";

/** Answers the requests that are runs: turns each into its run, and where that run stands into what the client gets. */
export class RunAnswers {
  readonly mark: UntrustedMark;
  readonly runs: ServedRuns;
  readonly calls: Calls;
  readonly #relay: Relay;
  readonly #operator: Operator;

  constructor(private readonly service: RunService, sessions: ReadonlySet<Session>, options: GatewayOptions) {
    const operator = this.#operator = options.operator;
    this.mark = new UntrustedMark(service, options.startUntrusted ?? false);
    this.runs = new ServedRuns(service, options.budgets, this.mark, operator);
    this.calls = new Calls(service, this.runs, operator, options.approvalWaitMs);
    this.#relay = new Relay(service.host, sessions, this.mark, operator);
  }

  /** A hidden tool and one that does not exist get the same error. */
  async notOffered({ params, session: { identity } }: Exchange, ref: string): Promise<RpcError> {
    const error = new ToubaError("EntryNotFound", "no such tool is offered", {
      help: "see the manifest's tools, and --expose",
    });
    await this.#recordRefusal(ref, params.arguments ?? {}, identity, error);
    return new RpcError({ code: INVALID_PARAMS, message: explain(error.diagnostics[0]!, identity) });
  }

  /** Rejects only with the server's own JSON-RPC error. */
  async toCall(exchange: Exchange, offer: Offer): Promise<Json> {
    const { identity } = exchange.session;
    const { text } = exchange;
    const params = offer.server && text && mayHoldLongInteger(text)
      ? objectOf(objectOf(parseExact(text)).params)
      : exchange.params;
    const args = params.arguments ?? {};
    const { entry, reachesServer } = offer;
    const [client, meta] = [this.#relay.clientFor(exchange, entry), this.#relay.metaOf(exchange, entry)];
    try {
      const starting = this.mark.beforeFirstCall(identity);
      if (starting) await starting;
      const call = { entry, inputs: offer.readArguments(args), reachesServer, identity, exchange, client, meta, offer };
      const { report, isRepeat } = await this.calls.make(call);
      const marking = this.mark.beforeResult(identity, report);
      if (marking) await marking;
      if (isRepeat && report.phase === "unresolved") return mayHaveActed(report);
      return (offer.server && this.#reportedBy(offer.server, report)) ??
        toolResult(report, offer, identity);
    } catch (thrown) {
      if (thrown instanceof RpcError) throw thrown;
      const error = this.#masked(asToubaError(thrown));
      this.#operator.report(error.diagnostics);
      if (error.code === "EntryInputSchemaInvalid") await this.#recordRefusal(entry.ref, args, identity, error);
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
    const { identity } = exchange.session;
    const entry = this.service.host.program.callable(serverToolRef(server.name, FEATURE_TOOLS[feature]));
    const [client, meta] = [this.#relay.clientFor(exchange, entry), this.#relay.metaOf(exchange, entry)];
    const call = { entry, inputs: { method, params }, reachesServer: true, identity, exchange, client, meta };
    const report = await this.runs.start(call);
    // Clients list resources as they connect, with no model reading the list, so that alone sets no mark.
    if (method === "resources/read" || method === "prompts/get") await this.mark.beforeResult(identity, report);
    if (report.status === "success") return report.result as Json;
    this.#reportedBy(server, report);
    const [error] = report.errors;
    throw new RpcError({ code: INTERNAL_ERROR, message: error ? explain(error, identity) : String(report.reason) });
  }

  /** The server's own error, whole: given if it is a result, and thrown otherwise. One that holds a secret is neither. */
  #reportedBy(server: OfferedServer, { reported }: RunReport): Json | undefined {
    if (!reported) return undefined;
    if ("result" in reported) return reported.result;
    if (reported.error.code !== URL_ELICITATION_REQUIRED) throw new RpcError(reported.error);
    // This error has the client show forms, so it passes as they do.
    if (!server.forward.includes("elicitation")) return undefined;
    const data = objectOf(reported.error.data);
    const elicitations = [data.elicitations ?? []].flat().map((form) => fromServer(server.name, objectOf(form)));
    throw new RpcError({ ...reported.error, data: { ...data, elicitations } });
  }

  async #recordRefusal(
    entry_ref: string,
    inputs: unknown,
    { subject_ref }: Identity,
    error: ToubaError,
  ): Promise<void> {
    await this.service.recordRefusal({ entry_ref, initiator: subject_ref, inputs, error })
      .catch((thrown) => this.#operator.report(asToubaError(thrown).diagnostics));
  }

  /** A fault of the arguments names a key that the client chose. */
  #masked(error: ToubaError): ToubaError {
    if (isClean(this.service.host.secrets, error.message)) return error;
    return new ToubaError(error.code, "the reason is withheld, since it may hold a secret", { help: error.help });
  }
}
