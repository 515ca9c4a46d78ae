import type { Decision } from "../../../../sdk/wire.ts";
import type { Agent } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import { nameOf, placeOf } from "../../air/refs.ts";
import { refuseLeak } from "../../authority/leaks/leaks.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { isObject } from "../../json/is_object.ts";
import { parseJsonc } from "../../json/jsonc.ts";
import { MAX_DOCUMENT_BYTES, MAX_VALUE_ITEMS } from "../../limits.ts";
import { isSpentBudget } from "../budget.ts";
import { unlessAborted } from "../clock.ts";
import { fromFailure, orFailure } from "../failure.ts";
import { publicText } from "../gate/outcome.ts";
import { providerDecisionKey } from "../journal_keys.ts";
import { leakGuard, type Run } from "../run.ts";
import type { AgentCall } from "./agent.ts";
import { estimateUsage } from "./tokens.ts";
import { descriptionOf, type Transcript } from "./transcript.ts";

const DEFAULT_TIMEOUT_MS = 120_000;

/** `recovery` is recorded with each decision, so that a replay takes the same path whichever provider is there now. */
interface RecordedDecision {
  decision: Decision & { usage?: { estimated?: true } };
  recovery?: true;
}

/** Gets the model's next decision. It is journaled, so a resume asks again only if the provider had failed. */
export async function nextDecision(
  { run, frame, site, agent }: AgentCall,
  transcript: Transcript,
  isLast: boolean,
): Promise<RecordedDecision & { key: string }> {
  await run.clock.yieldIfDue();
  const key = providerDecisionKey(frame.nextKey());
  const recorded = await frame.journal.once(key, () =>
    orFailure(() => {
      const overBudget = run.budget.charge("max_provider_calls") ?? run.budget.exhausted("max_tokens");
      if (overBudget) throw overBudget;
      return askProvider(run, nameOf(agent.ref), transcript, isLast);
    }));
  if ("failure" in recorded) {
    const error = fromFailure(recorded.failure);
    if (!isSpentBudget(error)) run.retryable.set(error, [key]);
    throw error;
  }
  if (recorded.decision.usage) {
    const { input_tokens, output_tokens, estimated, context_cut } = recorded.decision.usage;
    const payload = { agent_ref: agent.ref, step_index: transcript.length, input_tokens, output_tokens };
    const notes = { ...(estimated === true && { estimated }), ...(context_cut === true && { context_cut }) };
    run.trace.emit("agent_decision_received", site, { ...payload, ...notes }, transcript.length);
    const overBudget = run.budget.charge("max_tokens", input_tokens + output_tokens);
    if (overBudget) throw overBudget;
  }
  return { ...recorded, key };
}

/** Returns a decision that is well formed and holds no secret. The caller must still check that it is allowed. */
async function askProvider(run: Run, name: string, transcript: Transcript, isLast: boolean): Promise<RecordedDecision> {
  const source = run.host.provider;
  if (!source) throw providerMissing();
  const provider = typeof source === "function" ? source : await withDeadline(run, (signal) => source.load(signal));
  const view = run.host.secrets.current(run.caller.initiator);
  const request = transcript.request(provider, isLast, view.guard);
  const handles = run.host.bound?.manifest.value.provider_secrets ?? [];
  const secrets = Object.fromEntries(handles.map((handle) => [handle, view.resolve(handle, Date.now())]));

  const conversation = transcript.conversationWith(provider);
  const reply = asJson(await withDeadline(run, (signal) => conversation.decide(request, { signal, secrets })));
  refuseLeak(view.guard, reply, "SecretValueInResult", `a decision for ${name}`);
  const violation = findViolation(reply);
  if (violation) throw schemaViolation(violation);
  const decision = reply as Decision;
  if (run.budget.limits.max_tokens !== undefined) decision.usage ??= estimateUsage(request, decision);
  return { decision, ...(provider.recovery === true && { recovery: true }) };
}

async function withDeadline<T>(run: Run, work: (signal: AbortSignal) => T | Promise<T>): Promise<T> {
  const timeoutMs = run.host.providerTimeoutMs ?? DEFAULT_TIMEOUT_MS;
  const deadline = new AbortController();
  const timer = setTimeout(
    () => deadline.abort(new DOMException("the provider took too long", "TimeoutError")),
    timeoutMs,
  );
  const signal = AbortSignal.any([run.clock.signal, deadline.signal]);
  try {
    return await unlessAborted(signal, Promise.resolve(work(signal)));
  } catch (thrown) {
    run.clock.check();
    throw deadline.signal.aborted ? timedOut(timeoutMs) : unavailable(run, thrown);
  } finally {
    clearTimeout(timer);
  }
}

/** A model chooses among capabilities by their descriptions, so each must have one. */
export function undescribedCapabilities(program: Program, agent: Agent): ToubaError[] {
  const undescribed = agent.uses.map((ref) => program.callable(ref)).filter((target) => !descriptionOf(target)?.trim());
  return undescribed.map((target) => {
    const message = `${nameOf(agent.ref)} uses ${nameOf(target.ref)}, which has no description`;
    return new ToubaError("AgentCapabilityDescriptionRequired", message, {
      help: 'add description "…" to it, so that a model can tell when to call it',
      place: placeOf(target),
    });
  });
}

/** Passes the reply through JSON, as the journal will, so that the first attempt and a replay see the same value. */
function asJson(reply: unknown): unknown {
  try {
    const text = JSON.stringify(reply ?? null);
    if (text.length <= MAX_DOCUMENT_BYTES) {
      return parseJsonc(text, { file: "", code: "InternalError", maxValues: MAX_VALUE_ITEMS }).value;
    }
  } catch {
    // A cycle, a BigInt and too much nesting all get the same answer as too much text.
  }
  throw replyIsNotJson();
}

export function replyIsNotJson(): ToubaError {
  return schemaViolation("is not JSON within Touba's limits");
}

const SHAPES = new Map<unknown, { text?: string; keys: string[] }>([
  [undefined, { text: "target_ref", keys: ["target_ref", "arguments"] }],
  ["answer_directly", { keys: ["action", "result"] }],
  ["request_human_review", { text: "review_prompt", keys: ["action", "review_prompt"] }],
  ["cannot_complete", { text: "reason", keys: ["action"] }],
  ["unusable_reply", { text: "reason", keys: ["action"] }],
]);

function findViolation(decision: unknown): string | undefined {
  if (!isObject(decision)) return "is not an object";
  const shape = SHAPES.get(decision.action);
  if (!shape) return "has an unknown action";
  if (shape.text && typeof decision[shape.text] !== "string") return `has no "${shape.text}"`;
  if (decision.usage !== undefined && !isUsage(decision.usage)) return "has a usage that is not two counts of tokens";
  const known = [...shape.keys, "reason", "source", "usage", "state"];
  return Object.keys(decision).every((key) => known.includes(key))
    ? undefined
    : `has a key other than ${known.join(", ")}`;
}

function isUsage(usage: unknown): boolean {
  const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0;
  return isObject(usage) && isCount(usage.input_tokens) && isCount(usage.output_tokens);
}

function schemaViolation(violation: string): ToubaError {
  return new ToubaError("AgentDecisionProviderSchemaViolation", `the provider's reply ${violation}`, {
    help:
      "reply { target_ref, arguments }, or with the action answer_directly, request_human_review or cannot_complete",
  });
}

export function providerMissing(): ToubaError {
  return new ToubaError("AgentDecisionProviderUnavailable", "this run started with a provider, and has none now", {
    help: "continue it where that provider is given; one that was passed as a function cannot be found again",
  });
}

function timedOut(timeoutMs: number): ToubaError {
  return new ToubaError("AgentDecisionProviderTimeout", `the provider gave no decision within ${timeoutMs} ms`, {
    help: "check the model's service or raise --agent-decision-timeout-ms, then resume the run",
    facts: { model_outage: true },
  });
}

export function unusableReply(run: Run, reason: string): ToubaError {
  return new ToubaError("AgentDecisionProviderUnavailable", publicText(leakGuard(run), reason), {
    help: "check that the model can call tools, then resume the run",
  });
}

/**
 * Only errors from the SDK's providers are safe to display. Any other message could quote anything, so it is dropped.
 */
function unavailable(run: Run, thrown: unknown): ToubaError {
  if (thrown instanceof ToubaError) return thrown;
  const { name, message } = thrown instanceof Error ? thrown : { name: typeof thrown, message: "" };
  const cause = publicText(leakGuard(run), name === "ToubaProviderError" ? message : `it threw ${name}`);
  return new ToubaError("AgentDecisionProviderUnavailable", `the provider failed: ${cause}`, {
    help: "check the provider and the model's service, then resume the run",
    facts: { model_outage: true },
  });
}
