import { checkSigner, needsNamedSigner, requiredRoles } from "../../../core/authority/rules/approval_policy.ts";
import { printable } from "../../../core/errors/printable.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import type { Prompter } from "../../../core/runtime/ports/prompter.ts";
import type { HumanDecision, PendingApproval } from "../../../core/runtime/questions.ts";
import { note, report, write } from "../terminal.ts";
import { describeApproval } from "./describe_questions.ts";

/** A terminal hands over one line at a time, and no line of one is longer than this. */
const LINE_BYTES = 64 * 1024;

/** Asks whoever is at the terminal, one question at a time. Ending the input leaves the run paused. */
export function terminalPrompter(): Prompter {
  if (!Deno.stdin.isTerminal() || !Deno.stderr.isTerminal()) return {};
  let turn: Promise<unknown> = Promise.resolve();
  function inTurn<T>(converse: () => Promise<T>): Promise<T> {
    const reply = turn.then(converse);
    turn = reply;
    return reply;
  }
  return {
    approve: (approval) => inTurn(() => approve(approval)),
    ask: ({ prompt }) => inTurn(() => readLine(`${printable(prompt)}\n> `)),
  };
}

async function approve(approval: PendingApproval): Promise<HumanDecision | undefined> {
  note(describeApproval(approval));
  const reply = (await readLine("approve? [y]es, [n]o, or Enter to decide later: "))?.trim().toLowerCase();
  if (!reply) return undefined;
  if (!/^(y|yes|n|no)$/.test(reply)) return await approve(approval);

  const decision: HumanDecision = { decision: reply.startsWith("y") ? "approved" : "rejected" };
  const hasRoles = requiredRoles(approval.policy).length > 0;
  if (hasRoles || needsNamedSigner(approval.policy)) decision.subject_ref = (await readLine("your name: "))?.trim();
  if (hasRoles) {
    decision.roles = (await readLine("your roles, with commas between: "))?.split(",").map((role) => role.trim());
  }
  try {
    checkSigner(approval, decision);
    return decision;
  } catch (thrown) {
    if (!(thrown instanceof ToubaError)) throw thrown;
    report(thrown.diagnostics);
    return undefined;
  }
}

async function readLine(prompt: string): Promise<string | undefined> {
  write(Deno.stderr, prompt);
  const line = new Uint8Array(LINE_BYTES);
  const count = await Deno.stdin.read(line);
  return count === null ? undefined : new TextDecoder().decode(line.subarray(0, count)).replace(/\r?\n$/, "");
}
