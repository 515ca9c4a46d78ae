/** The first step of a round: reading its verdict from the journal, or deciding it now. */

import type { Layer } from "../../authority/grants/permissions.ts";
import { checkConstraints } from "../../authority/rules/constraints.ts";
import { type CallDecision, type CallFacts, type Cause, decideCall } from "../../authority/rules/decide_call.ts";
import { amountsOf, exceededLimit, periodMs, rateLimitNeedsJournal } from "../../authority/rules/rate_limit.ts";
import { type RuledCall, ruledCalls } from "../../authority/rules/ruled_calls.ts";
import { isFromPins } from "../../authority/servers/server_refs.ts";
import { sourcesOf } from "../../authority/trust/labels.ts";
import { isLookup, isResultTrusted } from "../../authority/trust/untrusted_data.ts";
import { isMachineFault } from "../../errors/machine_fault.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { type Failure, toFailure } from "../failure.ts";
import { admit, type Admitted } from "./admit.ts";
import { callId, currentBinding, type Round, type ToolCall } from "./call.ts";
import { dispatchRead, reserve } from "./dispatch.ts";
import { type Allowed, contractOf, readVerdict, type StoredVerdict, type Verdict } from "./verdict.ts";

export async function authorise(round: Round): Promise<Verdict> {
  const { call, key } = round;
  const isRead = contractOf(currentBinding(call)) === "none" && !round.history.mayHaveHadEffect;
  const makeOrRefuse = (): Promise<StoredVerdict> =>
    makeVerdict(round).catch((thrown) => ({ failure: failureOf(call, thrown) }));
  const verdict = readVerdict(await call.frame.journal.once(key, makeOrRefuse, isRead ? "batched" : "machine"));
  if (!("fences" in verdict)) traceCauses(round, verdict.causes ?? []);
  else if (round.isReplay) traceAuthority(round, verdict.fences);
  return verdict;
}

async function makeVerdict(round: Round): Promise<StoredVerdict> {
  const { call, history } = round;
  const { run } = call;
  const overBudget = (round.number === 1 && run.budget.charge("max_tool_calls")) || run.budget.overdrawn();
  if (overBudget) throw overBudget;

  let admitted: Admitted;
  do {
    admitted = await admit(round);
    const decision = await decide(round, admitted);
    if (decision.kind === "refuse") return { failure: toFailure(decision.error), causes: [decision.cause] };
    if (decision.kind === "ask") {
      return { approval: decision.policy, causes: decision.causes, remember: decision.remember };
    }
    if (history.mayHaveHadEffect && contractOf(admitted.binding) !== "idempotent_write") {
      // An earlier dispatch may have taken effect, and the contract no longer allows a resend. Announcing the write
      // without reserving a process makes `dispatchWrite` ask an operator.
      return { ...allowed(round, admitted), dispatching: run.attempt, contract: "write" };
    }
  } while (!await reserve(round, admitted));

  traceAuthority(round, admitted.layers);
  const contract = contractOf(admitted.binding);
  if (contract === "none") return { ...allowed(round, admitted), outcome: await dispatchRead(round) };
  return { ...allowed(round, admitted), dispatching: run.attempt, contract };
}

/**
 * Converts a refusal to the shape that the journal keeps. A fault of the machine is no verdict on the call, so it is
 * rethrown: it leaves no record, no fallback catches it, and a resume tries the call again.
 */
function failureOf({ frame }: ToolCall, thrown: unknown): Failure {
  if (thrown instanceof ToubaError && !isMachineFault(thrown)) return toFailure(thrown);
  frame.forbidFallback();
  throw thrown;
}

/** A call under a rate limit is decided and counted in one step, so that two runs cannot both take the last place. */
async function decide({ call, history }: Round, { manifest, binding }: Admitted): Promise<CallDecision> {
  const { run, frame, caller, tool, args, label } = call;
  const readings = ruledCalls(run.host.program, { tool, binding, args, label });
  // The binding's own constraints were checked as the call was admitted.
  for (const served of readings.slice(1)) checkConstraints(manifest, served.tool, served.binding, "input", served.args);
  const facts: CallFacts = {
    manifest,
    tool,
    readings,
    steeredBy: frame.steeredBy,
    approved: history.approved,
    setting: { program: run.host.program, caller, isLocked: run.host.lock !== undefined },
    remembered: () => frame.journal.remembered?.(caller, tool.ref) ?? [],
  };
  const limited = readings.filter(({ binding }) => binding.rate_limit);
  if (limited.length === 0) return decideCall(facts);
  const { usage } = frame.journal;
  if (!usage) throw rateLimitNeedsJournal(manifest, limited[0]!.tool);

  const exceeded = new Map<RuledCall, string | undefined>();
  function claim<Decision extends { kind: string }>(reading: RuledCall, then: () => Decision): Promise<Decision> {
    const limit = reading.binding.rate_limit!;
    const amounts = amountsOf(limit, reading.args, isFromPins(reading.binding));
    const tool_ref = limit.shared_as ?? reading.tool.ref;
    const claimed = { tool_ref, call_id: callId(call), at: run.time.now(), periodMs: periodMs(limit.per), amounts };
    return usage!.claim(claimed, (used) => {
      exceeded.set(reading, used && exceededLimit(limit, used, amounts));
      return then();
    });
  }
  // With two limits, the second is checked first without counting, so a call that it stops uses none of the first.
  if (limited[1]) await claim(limited[1], () => ({ kind: "read" }));
  const decision = await claim(limited[0]!, () => decideCall(facts, exceeded));
  return limited[1] && decision.kind === "allow"
    ? await claim(limited[1], () => decideCall(facts, exceeded))
    : decision;
}

function allowed({ call }: Round, { manifest, binding, layers: fences }: Admitted): Allowed {
  if (!manifest.value.untrusted_data) return { fences };
  if (isLookup(binding)) return { fences, sources: [] };
  return { fences, sources: isResultTrusted(binding) ? sourcesOf(call.label) : "own" };
}

function traceAuthority({ call: { run: { trace }, site, tool }, number }: Round, fences: Layer[]): void {
  const tool_ref = tool.ref;
  trace.emit("tool_binding_authorized", site, { tool_ref, grants: tool.requires, fences }, number);
  for (const { memory_ref, access } of tool.memories) {
    trace.emit("memory_access_authorized", site, { tool_ref, memory_ref, access }, `${number}:${access}:${memory_ref}`);
  }
  for (const secret_handle of tool.secrets) {
    trace.emit("secret_handle_authorized", site, { tool_ref, secret_handle }, `${number}:${secret_handle}`);
  }
}

function traceCauses({ call: { run: { trace }, site, tool }, number }: Round, causes: Cause[]): void {
  const tool_ref = tool.ref;
  for (const cause of causes) {
    if (cause.kind === "rate_limit") trace.emit("rate_limit_exceeded", site, { tool_ref, limit: cause.limit }, number);
    else {
      const source_refs = cause.sources.map(({ ref }) => ref);
      trace.emit("untrusted_data_reached_tool", site, { tool_ref, targets: cause.targets, source_refs }, number);
    }
  }
}
