import type { Decision } from "../wire.ts";
import { CANNOT_COMPLETE, type Conversation, GIVE_RESULT, REQUEST_REVIEW } from "./conversation.ts";
import { isCallInWords } from "./is_call_in_words.ts";
import { isFilled, isJsonObject, parseJson } from "./loose_json.ts";
import type { ModelCall, ModelReply } from "./service.ts";

/** Lower than Touba's own limit, because a decision adds levels around what the model wrote. */
const MAX_NESTING = 120;
const PAST_LIMITS = "the model wrote a number that is too large, or values that are nested too deep";

/**
 * Picks one call from a reply, since a step makes only one. The others are left out of the history, so the model asks
 * again for those that it still wants. A review is picked first, since it might stop the others. A result is picked
 * last, since the model wrote it without knowing the outcome of the other calls.
 */
export function callToActOn({ calls }: ModelReply): ModelCall | undefined {
  return calls.find(({ name }) => name === REQUEST_REVIEW) ?? calls.find(({ name }) => name !== GIVE_RESULT) ??
    calls[0];
}

/** The decision in a model's reply. Whether the agent may act on it is for Touba to decide. */
export function readDecision(reply: ModelReply, conversation: Conversation): Decision {
  if (reply.refusal !== undefined) return { action: "cannot_complete", reason: `the model refused: ${reply.refusal}` };
  switch (reply.ending) {
    case "filtered":
      return { action: "cannot_complete", reason: "the service's content filter withheld the model's reply" };
    case "cut_short":
      // Even a reply that parses may have lost the call that mattered.
      return unusable("the model's reply was cut short: it needs a shorter reply, or a higher limit on tokens");
    case "malformed_call":
      return unusable("the model wrote a call that its service could not parse");
    case "unknown":
      return unusable("the model's service did not say that the reply was complete");
    case "complete": {
      const call = callToActOn(reply);
      return call ? fromCall(call, conversation) : fromText(withoutThoughts(reply.text), conversation);
    }
  }
}

function fromCall({ name, arguments: sent }: ModelCall, conversation: Conversation): Decision {
  if (!isFilled(name)) return unusable("the model made a call that names no function");
  // Arguments are JSON text. Some services send an object, or nothing when there are none.
  const given = typeof sent === "string" ? parseJson(sent.trim() || "{}") : sent ?? {};
  if (!isJsonObject(given)) return unusable("the model wrote arguments that are not a JSON object");
  if (!isWithinLimits(given)) return unusable(PAST_LIMITS);
  switch (name) {
    case GIVE_RESULT: {
      // A model may put the result's fields at the top level. Reading that as `null` would pass as an absent Optional.
      const isUnwrapped = !("result" in given) && Object.keys(given).length > 0;
      return { action: "answer_directly", result: isUnwrapped ? given : given.result ?? null };
    }
    case CANNOT_COMPLETE:
      return { action: "cannot_complete", reason: isFilled(given.reason) ? given.reason : "the model gave no reason" };
    case REQUEST_REVIEW:
      return isFilled(given.review_prompt)
        ? { action: "request_human_review", review_prompt: given.review_prompt }
        : unusable("the model asked for a review and did not say of what");
    default:
      return { target_ref: conversation.refOf(name), arguments: given };
  }
}

/** A service that cannot force a call lets its model answer in words, or in JSON that may be fenced as code. */
function fromText(text: string, conversation: Conversation): Decision {
  if (text === "") return unusable("the model's reply is empty");
  if (isCallInWords(text, conversation)) return unusable("the model wrote a call as text, so nothing was called");
  const schema = conversation.request.agent_signature.output_schema;
  const result = !schema || schema.type === "string" ? text : parseJson(text.replace(/^```(json)?|```$/g, ""));
  if (!isWithinLimits(result)) return unusable(PAST_LIMITS);
  if (result !== undefined) return { action: "answer_directly", result };
  return unusable(`the model answered in words where a typed result is due, which ${GIVE_RESULT} takes`);
}

/** A number too large for a double would be stored as `null`, and so pass as an absent Optional. */
function isWithinLimits(value: unknown, depth = 0): boolean {
  if (typeof value === "number") return Number.isFinite(value);
  if (typeof value !== "object" || value === null) return true;
  return depth < MAX_NESTING && Object.values(value).every((inner) => isWithinLimits(inner, depth + 1));
}

/** Some models reason aloud before they answer. The opening tag may have been part of the prompt. */
function withoutThoughts(text: string): string {
  const closing = /<\/(think|thinking|thought)>|\[\/THINK\]/.exec(text);
  if (closing) return text.slice(closing.index + closing[0].length).trim();
  return /^\s*(<(think|thinking|thought)>|\[THINK\])/.test(text) ? "" : text.trim();
}

function unusable(reason: string): Decision {
  return { action: "unusable_reply", reason };
}
