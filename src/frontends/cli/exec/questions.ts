/**
 * Handles the questions of one `touba exec`. The client may not answer them, so they go to the person or are refused.
 */

import { HOST_APPROVAL, type HostRequest } from "../../../host/host_question.ts";
import type { OpenQuestion } from "../../../host/run_records.ts";
import type { Scheduler } from "../../../host/scheduler/scheduler.ts";
import { findProgram } from "../../../platform/files/find_program.ts";
import { writeStderr } from "../../../platform/files/write_stderr.ts";
import { note } from "../terminal.ts";

/** The client may overwrite the terminal's title, so Touba's is set again this often. */
const PERIOD_MS = 1000;
const PAGE_SIZE = 1000;
const [SAVE_TITLE, RESTORE_TITLE, BELL] = ["\x1b[22;2t", "\x1b[23;2t", "\x07"];

export type Follow = (open: OpenQuestion[]) => unknown;

/** Calls `follow` with the conversation's open questions at each change, until `stop` aborts. */
export async function followQuestions(
  { records }: Scheduler,
  conversation: string,
  stop: AbortSignal,
  follow: Follow,
): Promise<void> {
  const verdicts = new Map<string, boolean>();
  function isOurs({ run_id }: OpenQuestion): boolean {
    return verdicts.getOrInsertComputed(run_id, () => records.get(run_id).spec?.conversation === conversation);
  }
  for await (const _ of records.changes(stop, PERIOD_MS)) {
    const ours: OpenQuestion[] = [];
    // Every page is read, because the oldest may hold only questions that other conversations left open.
    let page: OpenQuestion[] = [];
    do {
      page = records.questions({ after: page.at(-1)?.seq, limit: PAGE_SIZE });
      ours.push(...page.filter(isOurs));
    } while (page.length === PAGE_SIZE);
    await follow(ours);
  }
  await follow([]);
}

/** Rings the terminal's bell, sets its title, and shows a desktop notice where there is one. */
export function alertPerson(consoleUrl: string, holdTitle: (isHeld: boolean) => void): Follow {
  const hasDesktop = Deno.env.has("DBUS_SESSION_BUS_ADDRESS");
  const notifier = hasDesktop ? findProgram("notify-send") : undefined;
  const isTerminal = Deno.stderr.isTerminal();
  let told = new Set<number>();
  return (open) => {
    const fresh = open.filter(({ seq }) => !told.has(seq));
    for (const each of fresh) {
      const [what, where] = [`${subjectIn(each)} waits for you`, `${consoleUrl}/console/runs/${each.run_id}`];
      if (notifier) {
        new Deno.Command(notifier, { args: ["Touba", `${what}\n${where}`], stdin: "null" }).output().catch(() => {});
      }
      if (!isTerminal) note(`touba: ${what}; see it with: touba runs show ${each.run_id}`);
    }
    if (isTerminal && open.length + told.size > 0) holdTitle(open.length > 0);
    if (isTerminal && open.length > 0) {
      const title = `\x1b]2;Touba: ${subjectIn(open.at(-1)!)} waits for you in the console\x1b\\`;
      writeStderr((told.size === 0 ? SAVE_TITLE : "") + title + (fresh.length > 0 ? BELL : ""));
    } else if (isTerminal && told.size > 0) writeStderr(RESTORE_TITLE);
    told = new Set(open.map(({ seq }) => seq));
  };
}

/** Rejects each approval, and adds what it was for to `refused`. */
export function refuseAll(runs: Scheduler, refused: string[]): Follow {
  return async (open) => {
    for (const each of open.filter(({ question }) => question.kind === "approval")) {
      refused.push(subjectIn(each));
      const decision = { decision: "rejected", comment: "there is nobody to ask" } as const;
      // A policy may accept a rejection only from its own signers. The run is then cancelled instead.
      await runs.answer(each.run_id, { id: each.question.id, decision }).catch(() => runs.cancel(each.run_id));
    }
  };
}

/**
 * The client or a server chose this text, and it goes into an escape sequence and a notice's markup, so it is filtered.
 */
function subjectIn({ question, entry_ref }: OpenQuestion): string {
  const isHost = question.kind === "approval" && question.approval_ref === HOST_APPROVAL;
  const text = isHost ? (question.context as HostRequest).host : entry_ref.replace(/^tool:(mcp\.)?/, "");
  return `${isHost ? "a connection" : "a call"} to ${text.replace(/[^\w.:/[\]-]+/g, " ").slice(0, 80)}`;
}
