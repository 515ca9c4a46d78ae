/**
 * The one gate. Every tool call passes `callTool`, whichever front end it came through.
 *
 * A call goes in rounds, and each round authorises it afresh. An approval, a retry and a lost dispatch each lead to
 * another round. `journal_keys.ts` lists the records that a round leaves.
 */

import type { Value } from "../../air/model.ts";
import { requireApproval } from "../approvals.ts";
import { roundKey } from "../journal_keys.ts";
import { authorise } from "./authorise.ts";
import type { History, Round, ToolCall } from "./call.ts";
import { dispatchWrite, release } from "./dispatch.ts";
import { goesAgain } from "./retry.ts";
import { hasResolution, resolveByOperator, settle } from "./settle.ts";
import type { Verdict } from "./verdict.ts";

export async function callTool(call: ToolCall): Promise<Value> {
  Object.freeze(call);
  const history: History = { approved: null, dispatches: 0, retries: 0, mayHaveHadEffect: false };
  for (let number = 1;; number++) {
    const key = roundKey(call.site.key, number);
    const round: Round = { call, history, number, key, isReplay: call.frame.journal.isRecorded(key) };
    try {
      const verdict = await authorise(round);
      if (verdict.kind === "needs_approval") {
        await approve(round, verdict);
        continue;
      }
      let outcome = verdict.kind === "write" ? await dispatchWrite(round, verdict.contract) : verdict.outcome;
      if (outcome && "failure" in outcome && hasResolution(round)) outcome = await resolveByOperator(round);
      if (outcome === undefined) continue;
      if ("failure" in outcome && await goesAgain(round, verdict, outcome)) continue;
      return settle(round, verdict, outcome);
    } finally {
      release(round);
    }
  }
}

/** Returns once a person has approved these exact arguments. Any other answer stops the run. */
async function approve(
  round: Round,
  { approval: policy, causes, remember }: Verdict & { kind: "needs_approval" },
): Promise<void> {
  const { run, frame, site, tool, args } = round.call;
  const request = { ref: `approval:${tool.ref}`, context: args, policy, causes, remember };
  frame.disclose(round.call.label);
  await requireApproval(run, frame, { ...site, key: round.key }, request);
  round.history.approved = policy;
}
