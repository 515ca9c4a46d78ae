import { createHmac } from "node:crypto";
import { nameOf } from "../../core/air/refs.ts";
import { requiredRoles } from "../../core/authority/rules/approval_policy.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { canonicalDigest } from "../../core/json/canonical_digest.ts";
import type { Log } from "../../host/log.ts";
import { subjectOf } from "../../host/questions_for.ts";
import type { Scheduler } from "../../host/scheduler/scheduler.ts";
import type { Notice } from "../../host/run_records.ts";
import { type Credential, invalidCredential } from "./credentials.ts";
import { WEBHOOK_SCHEMES } from "./triggers/webhook_schemes.ts";

const FIRST_BACKOFF_MS = 2000;
const MAX_BACKOFF_MS = 60_000;
const SEND_TIMEOUT_MS = 10_000;
const { keyBytes } = WEBHOOK_SCHEMES.standard_webhooks;

export interface NoticeTarget {
  /** A chat tool's address is itself a secret, since whoever has it can post there. */
  url: Credential;
  key: Credential;
}

interface NoticeSite {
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
 * Posts a notice for each question that a run starts to wait for, and for each run that fails or is stuck. Notices go
 * in order and at least once. The position is kept in the journal, so neither a restart nor a receiver's outage loses
 * one that still matters.
 */
export async function sendNotices(
  target: NoticeTarget,
  { records, draining }: Scheduler,
  site: NoticeSite,
): Promise<void> {
  const cursor = records.noticeCursor(target.url.value);
  await cursor.open();
  async function follow(): Promise<void> {
    let [failures, retryAt] = [0, 0];
    for await (const _ of records.changes(draining, FIRST_BACKOFF_MS)) {
      if (performance.now() < retryAt) continue;
      try {
        for (let open; !draining.aborted && (open = cursor.next());) {
          await send(target, open, site.url, draining);
          await cursor.pass(open);
        }
        failures = 0;
      } catch (thrown) {
        if (failures === 0 && !draining.aborted) site.log(asToubaError(thrown), "notice");
        retryAt = performance.now() + Math.min(FIRST_BACKOFF_MS * 2 ** failures++, MAX_BACKOFF_MS);
      }
    }
  }
  void follow();
}

/**
 * Signs as Standard Webhooks specifies. The body has only `text`, which every chat tool reads. Some refuse other keys.
 */
async function send(target: NoticeTarget, open: Notice, serverUrl: string, stop: AbortSignal): Promise<void> {
  const body = JSON.stringify({ text: `${describe(open)}: ${serverUrl}/console/runs/${open.run_id}` });
  const id = `msg_${
    (await canonicalDigest([open.run_id, "question" in open ? open.question.id : open.seq])).slice(0, 32)
  }`;
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = createHmac("sha256", keyBytes(target.key.value)!).update(`${id}.${timestamp}.${body}`);
  const headers = {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": timestamp,
    "webhook-signature": `v1,${signature.digest("base64")}`,
  };
  const signal = AbortSignal.any([stop, AbortSignal.timeout(SEND_TIMEOUT_MS)]);
  // The cause of a failed fetch is dropped, since it quotes the address.
  const response = await fetch(target.url.value, { method: "POST", headers, body, signal, redirect: "manual" })
    .catch(() => undefined);
  await response?.body?.cancel();
  if (response?.ok) return;
  const why = response ? `answered ${response.status}` : "did not answer";
  throw new ToubaError("NoticeNotDelivered", `the address in ${target.url.name} ${why}`, {
    help: "check the address; Touba tries again for as long as the run waits",
  });
}

function describe(notice: Notice): string {
  const name = plain(nameOf("question" in notice ? subjectOf(notice) : notice.entry_ref));
  const subject = notice.initiator === null ? name : `${name}, started by ${plain(notice.initiator)},`;
  if (!("question" in notice)) {
    return `${subject} ${notice.kind === "run_stuck" ? "is stuck" : "failed"} with ${notice.code}`;
  }
  const { question } = notice;
  if (question.kind === "interaction") return `${subject} waits for an answer`;
  if (question.kind === "effect") return `${subject} made a call whose outcome is unknown`;
  const roles = requiredRoles(question.policy).map(plain);
  return `${subject} waits for approval${roles.length > 0 ? ` by ${roles.join(" and ")}` : ""}`;
}

/**
 * Strips whatever a chat tool could take for a mention, a link or markup, since an MCP server chose some of the names.
 */
function plain(name: string): string {
  return name.replace(/[^\p{L}\p{N}_-]+/gu, " ").trim().slice(0, 80);
}
