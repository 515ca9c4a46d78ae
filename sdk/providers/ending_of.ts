import type { ModelCall, ModelReply } from "./service.ts";
import { ServiceError } from "./service_error.ts";

/** The words by which services say that a model finished by itself. Some local servers give none. */
const GOOD_ENDING = /^(stop(ped|_sequence)?|end(_turn)?|eos(_token)?|complete|(tool|function)[_-](calls?|use)|)$/i;

/** How a reply ended, from its finish reason in any vendor's words, since routers pass those on. */
export function endingOf(finishReason: unknown, calls: ModelCall[]): ModelReply["ending"] {
  const says = (words: RegExp): boolean => words.test(String(finishReason));
  if (says(/malformed/i)) return "malformed_call";
  if (says(/content.filter|refusal|safety|recitation|prohibited|blocklist|sensitive|spii/i)) return "filtered";
  if (says(/length|max_tokens|context_window/i)) return "cut_short";
  if (says(/error|insufficient_system_resource|aborted|interrupted/i)) {
    throw ServiceError.transient("the model's service broke off its reply");
  }
  if (!GOOD_ENDING.test(String(finishReason ?? ""))) return "unknown";
  // The service saw a call and lost it, so the words that are left only lead up to it.
  return calls.length === 0 && says(/(tool|function).(call|use)/i) ? "malformed_call" : "complete";
}
