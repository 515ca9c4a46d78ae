import type { ModelCall, ModelReply } from "./service.ts";
import { ServiceError } from "./service_error.ts";

/** The finish reasons that mean that a model finished normally. Some local servers give an empty one. */
const GOOD_ENDING = /^(stop(ped|_sequence)?|end(_turn)?|eos(_token)?|complete|(tool|function)[_-](calls?|use)|)$/i;

/** How a reply ended. Every vendor's finish reasons are recognised, since routers pass them on unchanged. */
export function endingOf(finishReason: unknown, calls: ModelCall[]): ModelReply["ending"] {
  const says = (words: RegExp): boolean => words.test(String(finishReason));
  if (says(/malformed/i)) return "malformed_call";
  if (says(/content.filter|refusal|safety|recitation|prohibited|blocklist|sensitive|spii/i)) return "filtered";
  if (says(/length|max_tokens|context_window/i)) return "cut_short";
  if (says(/error|insufficient_system_resource|aborted|interrupted/i)) {
    throw ServiceError.transient("the model's service broke off its reply");
  }
  if (!GOOD_ENDING.test(String(finishReason ?? ""))) return "unknown";
  // The service reports a call but returned none, so the remaining text is only a preamble and not an answer.
  return calls.length === 0 && says(/(tool|function).(call|use)/i) ? "malformed_call" : "complete";
}
