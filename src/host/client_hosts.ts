import { type Endpoint, formatEndpoint } from "../core/authority/grants/host_list.ts";
import type { HostAnswer, NetworkRefusal } from "../core/authority/grants/network_refusal.ts";
import { isClean } from "../core/authority/leaks/leaks.ts";
import { asToubaError } from "../core/errors/as_touba_error.ts";
import type { ToubaError } from "../core/errors/touba_error.ts";
import type { AuditEvent } from "../core/runtime/audit_events.ts";
import { timestamp } from "../core/runtime/time.ts";
import type { RefusalFeed } from "../platform/handlers/refusal_feed.ts";
import type { RunService } from "./run_service.ts";
import { entryOf } from "./scheduler/host_questions.ts";

/** Caps the hosts that are logged, so that a client which tries endless names cannot fill the journal. */
const MAX_HOSTS = 1000;

/** Tracks the hosts that a client connects to during one `touba exec`. It asks about new ones, and audits them all. */
export class ClientHosts {
  readonly refused: NetworkRefusal[] = [];
  readonly #reached = new Set<string>();
  readonly #agreed = new Set<string>();
  readonly #writes: Promise<unknown>[] = [];
  readonly #closing = new AbortController();

  constructor(
    private readonly service: RunService,
    private readonly exec: { id: string; client: string; canAsk: boolean },
    private readonly log: (error: ToubaError) => void,
  ) {}

  listen(refusals: RefusalFeed): void {
    refusals.listen(
      (refusal) => {
        this.refused.push(refusal);
        this.#record({ kind: "host_refused", verdict: "refused", code: refusal.reason, host: refusal.host });
      },
      (endpoint) => this.#ask(endpoint),
      MAX_HOSTS,
    );
  }

  onReached(endpoint: Endpoint): void {
    const host = formatEndpoint(endpoint);
    if (this.#reached.has(host) || this.#reached.size === MAX_HOSTS) return;
    this.#reached.add(host);
    this.#record({
      kind: "host_reached",
      verdict: "allowed",
      host: isClean(this.service.host.secrets, host) ? host : undefined,
    });
  }

  /** Ends the conversation, and with it whatever was remembered for it. */
  async close(): Promise<void> {
    const { remembered } = this.service.store;
    this.#closing.abort();
    this.#write(() => remembered.endConversation(`exec:${this.exec.id}`));
    await Promise.all(this.#writes);
  }

  /** The whole `exec` counts as one call, so an approval for `once` lasts until it ends. */
  async #ask(endpoint: Required<Endpoint>): Promise<HostAnswer> {
    const { id, client, canAsk } = this.exec;
    if (!canAsk) return { reason: "nobody_to_ask" };
    const host = entryOf(endpoint);
    if (this.#agreed.has(host)) return "remembered";
    const answer = await this.service.hostQuestions.ask({
      caller: { conversation: `exec:${id}` },
      signal: this.#closing.signal,
      subject: `clients.${client}`,
      request: { process: client, host, call: null, arguments: null },
      listed: ({ value }) => value.clients.get(client)?.sandbox.network_hosts ?? [],
      callId: id,
    });
    if (answer === "once") this.#agreed.add(host);
    return answer;
  }

  #record(event: Omit<AuditEvent, "time">): void {
    const { id, client } = this.exec;
    this.#write(() =>
      this.service.store.audit.add({ time: timestamp(), tool: `client:${client}`, ...event }, { run_id: id })
    );
  }

  #write(work: () => void): void {
    const written = this.service.store.database.transaction("process", work, { isOwed: true });
    this.#writes.push(written.catch((thrown) => this.log(asToubaError(thrown))));
  }
}
