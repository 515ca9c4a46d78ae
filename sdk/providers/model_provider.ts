import type { Decision, DecisionContext, DecisionProvider, DecisionRequest } from "../wire.ts";
import { Conversation, type TurnState } from "./conversation.ts";
import { isFilled } from "./loose_json.ts";
import type { CommonOptions } from "./options.ts";
import { ToubaProviderError } from "./provider_error.ts";
import { callToActOn, readDecision } from "./read_decision.ts";
import type { Feature, ModelReply, Service } from "./service.ts";
import { ServiceError } from "./service_error.ts";
import { withRetries } from "./with_retries.ts";

/** How much of a reply that made no call is shown to the model again. */
const MAX_QUOTED_LENGTH = 2000;

/** A shorter conversation fits in every service's context, so it is not checked for truncation. */
const MIN_CUT_LENGTH = 8000;

/** Prose has about four characters to a token, and JSON fewer. */
const MAX_CHARACTERS_PER_TOKEN = 6;

/** A decision provider that sends each request to a model through `service`. */
export function modelProvider(source: string, service: Service, options: CommonOptions): DecisionProvider {
  let accepted = service.features.filter((feature) => feature !== "strict" || options.strict !== false);
  let lastRunWarned: string | undefined;

  /** If the service rejects a feature, asks again without it. If that succeeds, later requests leave it out too. */
  async function ask(conversation: Conversation, features: Feature[], context: DecisionContext): Promise<ModelReply> {
    try {
      const attempt = (signal: AbortSignal) => service.ask(conversation, features, { ...context, signal });
      const reply = await withRetries(attempt, options, context.signal);
      accepted = features;
      return reply;
    } catch (error) {
      if (!(error instanceof ServiceError)) throw error;
      if (error.isMalformedCall) return { ending: "malformed_call", text: "", calls: [] };
      const fewer = features.filter((feature) => !error.refusedFeatures.includes(feature));
      if (fewer.length === features.length) throw error;
      return await ask(conversation, fewer, context);
    }
  }

  async function decide(request: DecisionRequest, context: DecisionContext): Promise<Decision> {
    const conversation = new Conversation(request);
    const reply = await ask(conversation, accepted, context);
    const decision = readDecision(reply, conversation);
    const isUnusable = "action" in decision && decision.action === "unusable_reply";
    if (isUnusable && !request.recovery) throw new ToubaProviderError(decision.reason);

    const state = stateOf(reply, isUnusable, request);
    const { usage } = reply;
    if (usage && lengthOf(conversation) >= MIN_CUT_LENGTH) {
      state.input_tokens = usage.input_tokens;
      if (wasCut(conversation, usage.input_tokens)) usage.context_cut = true;
    }
    if (usage?.context_cut && lastRunWarned !== request.run_id) {
      lastRunWarned = request.run_id;
      console.warn(
        `warning: the model read only ${usage.input_tokens} tokens of what ${request.agent_name} sent, so its context ` +
          "seems to be truncated: raise its size (for Ollama, OLLAMA_CONTEXT_LENGTH)",
      );
    }
    return { ...decision, source, ...(usage && { usage }), ...(Object.keys(state).length > 0 && { state }) };
  }

  return Object.assign(decide, { recovery: options.recovery ?? true, plainJson: true });
}

function stateOf(reply: ModelReply, isUnusable: boolean, { recovery }: DecisionRequest): TurnState {
  const chosen = callToActOn(reply);
  const call = isFilled(chosen?.name) ? chosen : undefined;
  const service = reply.toSendBack?.(call);
  const state: TurnState = service ? { service } : {};
  if (call && isUnusable) state.name = call.name as string;
  // Some services refuse a turn with no content.
  if (!call && recovery) state.text = reply.text.trim().slice(0, MAX_QUOTED_LENGTH).toWellFormed() || "(no reply)";
  return state;
}

/**
 * A service does not say when it truncates the context. The signs are a token count that is too low for the text, or
 * one that has not grown since the previous, shorter request.
 */
function wasCut(conversation: Conversation, inputTokens: number): boolean {
  if (inputTokens * MAX_CHARACTERS_PER_TOKEN < lengthOf(conversation)) return true;
  const before = conversation.turns.at(-1)?.state.input_tokens ?? 0;
  return conversation.request.mode === "capabilities" && inputTokens <= before;
}

function lengthOf({ instructions, prompt, turns }: Conversation): number {
  return turns.reduce((length, { answer }) => length + answer.length, instructions.length + prompt.length);
}
