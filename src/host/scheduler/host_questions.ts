import { nameOf } from "../../core/air/refs.ts";
import { type Endpoint, formatEndpoint } from "../../core/authority/grants/host_list.ts";
import type { HostAnswer } from "../../core/authority/grants/network_refusal.ts";
import type { Manifest } from "../../core/authority/manifest/manifest.ts";
import { type Rememberable, scopesFor } from "../../core/authority/rules/remembering.ts";
import { serverOf } from "../../core/authority/servers/server_refs.ts";
import { documentOf } from "../../core/json/jsonc.ts";
import type { Host, ReachingCall } from "../../core/runtime/ports/host.ts";
import type { RunReport, RunResult } from "../../core/runtime/result.ts";
import { within } from "../../core/runtime/within.ts";
import { isAddress } from "../../platform/egress/addresses.ts";
import { digestOf } from "../../platform/journal/digest_of.ts";
import type { RunSummary } from "../../platform/journal/run_rows.ts";
import type { RunStore } from "../../platform/journal/run_store.ts";
import type { AttemptContext } from "../attempt_run.ts";
import { type HostRequest, REACH_HOST } from "../host_question.ts";
import type { RunRequest } from "../run_spec.ts";

/** A process's attempt to connect to a host that is not in its list. */
export interface Reach extends Pick<ReachingCall, "caller" | "client" | "signal"> {
  /** The manifest key of whatever is connecting, such as `servers.fetch`. */
  subject: string;
  request: HostRequest;
  /** The hosts that a manifest lists for it. */
  listed(manifest: Manifest): string[];
  /** Identifies the call. An answer for `once` covers only one call. */
  callId: string;
  /** Whether the call has ended while its connection waited, as when the process gave up on it. */
  hasEnded?(): boolean;
}

interface Asked {
  /** The identity and process whose limits this question counts against. */
  asker: string;
  at: number;
  runId: Promise<string>;
  /** Resolves to whether the person agreed. */
  answer: Promise<boolean>;
  isOpen: boolean;
  /** The call that the answer has served. */
  usedBy?: string;
}

/** These limits apply to each process and identity, so that a page with a hundred trackers cannot flood a person. */
const MAX_OPEN = 3;
const MAX_PER_PERIOD = 20;
const PERIOD_MS = 10 * 60_000;
/** How long a connection waits for an answer, unless an MCP client sets its own time. */
const WAIT_MS = 45_000;
const LOOK_MS = 250;

/** Asks a person about each unlisted host that a process tries to connect to, under `"other_hosts": "ask"`. */
export class HostQuestions {
  /** Keyed by asker, host and call. A question outlives its call, so that a repeat of the call finds the answer. */
  readonly #asked = new Map<string, Asked>();
  readonly #recent = new Set<Asked>();
  readonly #closing = new AbortController();

  constructor(private readonly service: QuestionRuns) {}

  /** Never rejects. If a person cannot be asked for any reason, the host is refused. */
  async ask(reach: Reach): Promise<HostAnswer> {
    try {
      return await this.#ask(reach);
    } catch {
      return { reason: "not_listed" };
    }
  }

  /** Withdraws the questions that are still open, since nothing could use their answers. */
  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled([...this.#asked.values()].map(({ answer }) => answer));
  }

  async #ask(reach: Reach): Promise<HostAnswer> {
    const { caller, subject, request, callId } = reach;
    if (this.#isRemembered(reach)) return "remembered";
    const asker = JSON.stringify([caller.initiator, subject]);
    const key = digestOf(asker, request);
    this.#forgetOld();
    let asked = this.#asked.get(key);
    if (!asked || (asked.usedBy !== undefined && asked.usedBy !== callId)) {
      const recent = [...this.#recent].filter((each) => each.asker === asker);
      const isFlood = recent.length >= MAX_PER_PERIOD || recent.filter(({ isOpen }) => isOpen).length >= MAX_OPEN;
      if (isFlood) return { reason: "too_many_questions" };
      this.#asked.set(key, asked = this.#open(asker, reach));
      this.#recent.add(asked);
    }
    const runId = await asked.runId;
    const isApproved = await this.#waitFor(asked, runId, reach);
    if (isApproved === undefined) {
      const approval_id = this.service.get(runId).pending_approvals[0]?.id ?? "";
      return { reason: "awaiting_approval", pending: { run_id: runId, approval_id } };
    }
    // An answer that was written into the manifest is in force before the call goes on.
    await this.service.refresh();
    // A call that has ended leaves an answer for `once` to its repeat.
    if (isApproved && reach.hasEnded?.() && !this.#isRemembered(reach)) return { reason: "not_listed" };
    if ((asked.usedBy ??= callId) !== callId) return await this.#ask(reach);
    if (!isApproved) return { reason: "not_approved" };
    return this.#isRemembered(reach) ? "remembered" : "once";
  }

  #isRemembered({ caller, subject, request, listed }: Reach): boolean {
    const answers = this.service.store.remembered.inConversation(caller, subject);
    const hosts = [
      ...listed(this.service.host.bound!.manifest),
      ...answers.flatMap(({ condition }) => condition.host!.hosts!),
    ];
    return hosts.includes(request.host);
  }

  #forgetOld(): void {
    const isOld = ({ isOpen, at }: Asked): boolean => !isOpen && performance.now() - at > PERIOD_MS;
    for (const [key, asked] of this.#asked) if (isOld(asked)) this.#asked.delete(key);
    for (const asked of this.#recent) if (isOld(asked)) this.#recent.delete(asked);
  }

  #open(asker: string, { caller, subject, request }: Reach): Asked {
    const { service } = this;
    const scopes = scopesFor({ caller, isLocked: service.host.lock !== undefined }, {});
    const remember: Rememberable = {
      subject,
      condition: { host: { hosts: [request.host] } },
      lists: ["network_hosts"],
      scopes,
    };
    const inputs = documentOf("the request", { request });
    // A hardened profile demands a budget of every run, and waiting spends none of it.
    const limits = { max_run_ms: WAIT_MS };
    const started = service.start({ ...caller, entry: REACH_HOST, inputs, remember, limits, isServed: true });
    const answer = started.then((report) => this.#follow(report)).finally(() =>
      Object.assign(asked, { isOpen: false, at: performance.now() })
    );
    answer.catch(() => {});
    const asked: Asked = {
      asker,
      at: performance.now(),
      runId: started.then(({ run_id }) => run_id),
      answer,
      isOpen: true,
    };
    return asked;
  }

  async #follow({ run_id }: RunReport): Promise<boolean> {
    const { service, service: { store } } = this;
    for await (const _ of store.database.changes.each(this.#closing.signal, LOOK_MS)) {
      if (isDue(store.summary(run_id))) await service.resume(run_id, { serves: true });
      const { phase, status } = store.summary(run_id);
      if (phase !== "waiting") return status === "success";
    }
    await service.cancel(run_id);
    return false;
  }

  /** Gives `undefined` if the call can wait no longer. */
  async #waitFor({ answer, isOpen }: Asked, runId: string, { client, signal }: Reach): Promise<boolean | undefined> {
    if (!isOpen) return await answer;
    const deadline = performance.now() + WAIT_MS;
    const staysOpen = client?.waitForPeople() ?? (() => performance.now() < deadline);
    const report = this.service.get(runId);
    while (!signal.aborted && await Promise.race([staysOpen(report), answer.then(() => true)])) {
      const isApproved = await within(LOOK_MS, answer);
      if (isApproved !== undefined) return isApproved;
    }
    // The person may have answered a moment ago, before `#follow` has looked again.
    const run = this.service.store.summary(runId);
    return !signal.aborted && (run.phase !== "waiting" || isDue(run)) ? await answer : undefined;
  }
}

/** Whether a waiting run has an answer or an expiry to act on. */
function isDue({ wake_at }: RunSummary): boolean {
  return wake_at !== null && Date.parse(wake_at) <= Date.now();
}

/** What is needed of the run service. */
interface QuestionRuns {
  host: Host;
  store: RunStore;
  start(request: RunRequest): Promise<RunResult>;
  resume(runId: string, session: AttemptContext): Promise<RunResult>;
  cancel(runId: string): Promise<void>;
  get(runId: string): RunReport;
  refresh(): Promise<void> | undefined;
}

/** Describes a connection that a tool's process attempts during one call. */
export function reachOf(
  { caller, client, signal, tool, binding, args, request }: ReachingCall,
  endpoint: Required<Endpoint>,
): Reach {
  const server = serverOf(binding);
  const subject = server === undefined ? `bindings.${tool.ref}` : `servers.${server}`;
  const listed = ({ value }: Manifest): string[] => value.bindings.get(tool.ref)?.sandbox.network_hosts ?? [];
  const shown = {
    process: server ?? nameOf(tool.ref),
    host: entryOf(endpoint),
    call: nameOf(tool.ref),
    arguments: args,
  };
  return { caller, client, signal, subject, request: shown, listed, callId: request.call_id };
}

/** Ports 80 and 443 of a named host share one question, since the first often redirects to the second. */
export function entryOf({ host, port }: Required<Endpoint>): string {
  return [80, 443].includes(port) && host !== "localhost" && !isAddress(host) ? host : formatEndpoint({ host, port });
}
