import type { Callable } from "../../../core/air/model.ts";
import { isClean } from "../../../core/authority/leaks/leaks.ts";
import type { Forwardable } from "../../../core/authority/manifest/servers.ts";
import { SERVER_MAX_PAYLOAD_BYTES } from "../../../core/authority/servers/server_binding.ts";
import { asText } from "../../../core/json/as_text.ts";
import type { Listener, McpClient } from "../../../core/runtime/ports/client.ts";
import type { OpenHost } from "../../../host/open_host.ts";
import type { UntrustedMark } from "../../../host/untrusted_mark.ts";
import { exceeds } from "../../../platform/mcp/call_server.ts";
import { INVALID_REQUEST, type Json, methodNotFound, RpcError } from "../../../platform/mcp/protocol.ts";
import { type Exchange, LOG_LEVELS } from "./exchange.ts";
import { HeldRoots } from "./held_roots.ts";
import type { Operator } from "./operator.ts";
import type { Session } from "./session.ts";
import { Subscriptions } from "./subscriptions.ts";

/** The messages that a server may send on its own, each with the `forward` entry that lets it through. */
const FORWARDED = new Map<string, Forwardable | "always">([
  ["notifications/progress", "always"],
  ["notifications/tools/list_changed", "always"],
  ["notifications/prompts/list_changed", "prompts"],
  ["notifications/resources/list_changed", "resources"],
  ["notifications/resources/updated", "resources"],
  ["notifications/message", "logging"],
  ["notifications/elicitation/complete", "elicitation"],
  ["elicitation/create", "elicitation"],
  ["sampling/createMessage", "sampling"],
  ["roots/list", "roots"],
]);

/**
 * Forwards a server's notifications and requests to the client, with the same size limit and secret scan as results.
 */
export class MessageForwarder {
  /** The servers whose withheld messages have been reported to the operator, so that a flood is reported only once. */
  readonly #reported = new Set<string | undefined>();
  readonly heldRoots = new HeldRoots();
  readonly subscriptions: Subscriptions;

  constructor(
    private readonly host: OpenHost,
    private readonly sessions: ReadonlySet<Session>,
    private readonly mark: UntrustedMark,
    private readonly operator: Operator,
  ) {
    this.subscriptions = new Subscriptions(sessions);
  }

  clientFor(exchange: Exchange, entry: Callable): Omit<McpClient, "waitForPeople"> {
    const { extensions, ...known } = exchange.capabilities;
    return {
      // An extension's settings are free text from the client, so they get the same checks as any message.
      capabilities: !extensions || this.#passes(exchange.caller, undefined, entry, extensions)
        ? exchange.capabilities
        : known,
      logLevel: exchange.logLevel,
      listenerFor: (server) => this.#listener(server, entry, exchange),
      idleListenerFor: (server) => ({
        ...this.#listener(server, undefined, exchange),
        isSubscribed: () => this.subscriptions.urisOf(exchange.session.identity.subject_ref, server).length > 0,
      }),
    };
  }

  /** With no `entry`, this is an idle listener. It outlives `exchange`, which merely started the server. */
  #listener(server: string | undefined, entry: Callable | undefined, exchange: Exchange): Listener {
    const { caller, session: { identity } } = exchange;
    const ownSessions = (): Session[] =>
      [...this.sessions].filter((each) => each.identity.subject_ref === identity.subject_ref);
    const deliver = (method: string, params: Json): void => {
      const isWanted = ({ logLevel }: Session | Exchange): boolean =>
        method !== "notifications/message" ||
        LOG_LEVELS.indexOf(asText(params.level)) >= LOG_LEVELS.indexOf(logLevel ?? "");
      if (method === "notifications/progress") {
        exchange.progressAt = performance.now();
        exchange.progress(params);
      } else if (entry && exchange.isOpen) {
        // Under the stateless revision a client that names no level wants no log.
        if (isWanted(exchange) && (!exchange.isStateless || exchange.logLevel)) exchange.notify(method, params);
      } else for (const session of ownSessions().filter(isWanted)) session.notify(method, params);
    };
    return {
      notify: (method, given) => {
        const params = method.endsWith("/list_changed") ? {} : given;
        if (!this.#forwards(server, method) || !this.#passes(caller, server, entry, params)) return;
        const hasText = "message" in params || "data" in params;
        const marking = hasText ? this.mark.beforeWordsOf(caller, server, entry) : undefined;
        if (marking) marking.then(() => deliver(method, params), () => {});
        else deliver(method, params);
      },
      ask: async (method, params, signal) => {
        const feature = FORWARDED.get(method) ?? "";
        if (!this.#forwards(server, method) || !exchange.capabilities[feature]) throw methodNotFound();
        if (!this.#passes(caller, server, entry, params)) throw withheld("this request");
        if (feature !== "roots") await this.mark.beforeWordsOf(caller, server, entry);
        const shown = feature === "elicitation" ? withElicitationId(fromServer(server!, params), exchange) : params;
        const session = ownSessions().findLast(({ send, capabilities }) => send && capabilities[feature]);
        const isHeld = feature === "roots" && exchange.isStateless && !exchange.mayAsk && !session;
        const answer =
          await (isHeld
            ? this.heldRoots.hold(exchange, params, signal)
            : (exchange.mayAsk ? exchange : session ?? exchange.session).ask(method, shown, signal));
        if (this.#passes(caller, server, entry, answer)) return answer;
        throw withheld("the client's answer");
      },
    };
  }

  #forwards(server: string | undefined, method: string): boolean {
    if (server === undefined) return method === "notifications/progress";
    const needed = FORWARDED.get(method);
    return needed === "always" ||
      (this.host.bound!.manifest.value.servers.get(server)?.forward.includes(needed!) ?? false);
  }

  #passes(
    { initiator }: Exchange["caller"],
    server: string | undefined,
    entry: Callable | undefined,
    params: unknown,
  ): boolean {
    const { bindings, servers } = this.host.bound!.manifest.value;
    const keys = (entry && bindings.get(entry.ref)) ?? servers.get(server!);
    let fault: string | undefined;
    if (exceeds(params, keys?.max_payload_bytes ?? SERVER_MAX_PAYLOAD_BYTES)) {
      fault = "is larger than max_payload_bytes";
    } else if (!isClean(this.host.secrets, params, initiator)) fault = "holds a secret";
    if (fault && !this.#reported.has(server)) {
      this.#reported.add(server);
      this.operator.note(
        `a message to or from the MCP server${server ? ` ${server}` : ""} ${fault}, so it and any like it are withheld`,
      );
    }
    return fault === undefined;
  }
}

function withheld(what: string): RpcError {
  return new RpcError({ code: INVALID_REQUEST, message: `Touba withheld ${what}: it holds a secret, or is too large` });
}

/** The stateless revision dropped the id that the earlier ones require of a request to open a page. */
function withElicitationId(elicitation: Json, { isStateless }: Exchange): Json {
  return elicitation.mode === "url" && !isStateless
    ? { elicitationId: crypto.randomUUID(), ...elicitation }
    : elicitation;
}

/** Labels a server's own elicitation, so that it cannot pass for one of Touba's approvals. */
export function fromServer(server: string, elicitation: Json): Json {
  return {
    ...elicitation,
    message: `The MCP server "${server}" asks this. It is not from Touba, and approves nothing.\n\n${
      asText(elicitation.message)
    }`,
  };
}
