import { createHmac } from "node:crypto";
import { nameOf } from "../../core/air/refs.ts";
import { requiredRoles } from "../../core/authority/rules/approval_policy.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { digestOf } from "../../host/digest_of.ts";
import { subjectOf } from "../../host/questions_for.ts";
import type { Database } from "../../platform/journal/database.ts";
import { type OpenQuestion, openQuestions } from "../../platform/journal/open_questions.ts";
import type { Scope } from "../../platform/journal/run_rows.ts";
import { type Credential, invalidCredential } from "./credentials.ts";
import type { Log } from "./log.ts";
import { WEBHOOK_SCHEMES } from "./triggers/webhook_schemes.ts";

const POLL_MS = 1000;
const MAX_BACKOFF_MS = 60_000;
const SEND_TIMEOUT_MS = 10_000;
const { keyBytes } = WEBHOOK_SCHEMES.standard_webhooks;

export interface NoticeTarget {
  /** A chat tool's address is itself a secret, since whoever has it can post there. */
  url: Credential;
  key: Credential;
}

interface NoticeSite {
  database: Database;
  scope?: Scope;
  /** Where people reach the server, for the link. */
  url: string;
  log: Log;
}

export function checkNoticeTarget(target: NoticeTarget): NoticeTarget {
  if (!/^https?:$/.test(URL.parse(target.url.value)?.protocol ?? "")) {
    throw invalidCredential(
      `${target.url.name} does not hold an http or https address`,
      "give the webhook's whole URL",
    );
  }
  if (keyBytes(target.key.value)) return target;
  throw invalidCredential(`${target.key.name} is not base64`, "give it the output of: openssl rand -base64 32");
}

/**
 * Posts a notice of each question that a run starts to wait for, in order and at least once. It follows the journal,
 * and keeps its place there, so neither a restart nor the receiver's absence loses one that still matters.
 */
export class Notices implements Disposable {
  readonly #destination: string;
  readonly #stop = new AbortController();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #failures = 0;

  private constructor(
    private readonly target: NoticeTarget,
    private readonly site: NoticeSite,
  ) {
    this.#destination = digestOf(site.scope?.service, target.url.value);
  }

  /** A new destination is told only of what comes from now on. */
  static async start(target: NoticeTarget, site: NoticeSite): Promise<Notices> {
    const notices = new Notices(target, site);
    const sql = "INSERT OR IGNORE INTO notice_cursors SELECT ?, coalesce(max(seq), 0) FROM questions";
    await site.database.write("process", sql, notices.#destination);
    notices.#poll();
    return notices;
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#timer);
    this.#stop.abort();
  }

  async #poll(): Promise<void> {
    const { database, log } = this.site;
    const { signal } = this.#stop;
    try {
      for (let open; !signal.aborted && (open = this.#next());) {
        await this.#send(open);
        const sql = "UPDATE notice_cursors SET seq = max(seq, ?) WHERE destination = ?";
        await database.write("process", sql, open.seq, this.#destination);
      }
      this.#failures = 0;
    } catch (thrown) {
      if (this.#failures++ === 0 && !signal.aborted) log(asToubaError(thrown), "notice");
    }
    if (signal.aborted) return;
    this.#timer = setTimeout(() => this.#poll(), Math.min(POLL_MS * 2 ** this.#failures, MAX_BACKOFF_MS));
  }

  #next(): OpenQuestion | undefined {
    const { database, scope } = this.site;
    const cursor = database.get<{ seq: number }>(
      "SELECT seq FROM notice_cursors WHERE destination = ?",
      this.#destination,
    );
    return openQuestions(database, { scope, after: cursor?.seq, limit: 1 })[0];
  }

  /** Signed as Standard Webhooks has it. The body has the one key that every chat tool reads, since some refuse more. */
  async #send(open: OpenQuestion): Promise<void> {
    const body = JSON.stringify({ text: `${describe(open)}: ${this.site.url}/console/runs/${open.run_id}` });
    const id = `msg_${digestOf(open.run_id, open.question.id).slice(0, 32)}`;
    const timestamp = String(Math.floor(Date.now() / 1000));
    const signature = createHmac("sha256", keyBytes(this.target.key.value)!).update(`${id}.${timestamp}.${body}`);
    const headers = {
      "content-type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": timestamp,
      "webhook-signature": `v1,${signature.digest("base64")}`,
    };
    const signal = AbortSignal.any([this.#stop.signal, AbortSignal.timeout(SEND_TIMEOUT_MS)]);
    // The cause of a failed fetch is dropped, since it quotes the address.
    const response = await fetch(this.target.url.value, { method: "POST", headers, body, signal, redirect: "manual" })
      .catch(() => undefined);
    await response?.body?.cancel();
    if (response?.ok) return;
    const why = response ? `answered ${response.status}` : "did not answer";
    throw new ToubaError("NoticeNotDelivered", `the address in ${this.target.url.name} ${why}`, {
      help: "check the address; Touba tries again for as long as the run waits",
    });
  }
}

function describe(open: OpenQuestion): string {
  const { question, initiator } = open;
  const subject = plain(nameOf(subjectOf(open))) + (initiator === null ? "" : `, started by ${plain(initiator)},`);
  if (question.kind === "interaction") return `${subject} waits for an answer`;
  if (question.kind === "effect") return `${subject} made a call whose outcome is unknown`;
  const roles = requiredRoles(question.policy).map(plain);
  return `${subject} waits for approval${roles.length > 0 ? ` by ${roles.join(" and ")}` : ""}`;
}

/** A name that no chat tool takes for a mention, a link or markup. A server chose some of them. */
function plain(name: string): string {
  return name.replace(/[^\p{L}\p{N}_-]+/gu, " ").trim().slice(0, 80);
}
