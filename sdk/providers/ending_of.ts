import type { ModelCall, ModelReply } from "./service.ts";
import { ServiceError } from "./service_error.ts";

/** The finish reasons that mean that a model finished normally. Some local servers give an empty one. */
const GOOD_ENDING = /^(stop(ped|_sequence)?|end(_turn)?|eos(_token)?|completed?|(tool|function)[_-](calls?|use)|)$/i;

/** Vendors' reasons for an unfinished reply, which a router or a library may report as a normal ending. */
const HIDDEN_ENDING = /malformed|max_(output_)?tokens|context_window|safety|recitation|^(length|other|pause_turn)$/i;

/**
 * How a reply ended. Every vendor's finish reasons are recognised, since routers pass them on unchanged. `native` is the
 * vendor's own reason, where `given` is a translation of it.
 */
export function endingOf(given: unknown, calls: ModelCall[], native?: unknown): ModelReply["ending"] {
  const isHidden = GOOD_ENDING.test(String(given ?? "")) && HIDDEN_ENDING.test(String(native));
  const finishReason = isHidden ? native : given;
  const says = (words: RegExp): boolean => words.test(String(finishReason));
  if (says(/malformed/i)) return "malformed_call";
  if (says(/content.filter|refusal|safety|recitation|prohibited|blocklist|sensitive|spii/i)) return "filtered";
  if (says(/length|max_(output_)?tokens|context_window/i)) return "cut_short";
  if (says(/error|insufficient_system_resource|aborted|interrupted/i)) {
    throw ServiceError.brokenOff();
  }
  if (!GOOD_ENDING.test(String(finishReason ?? ""))) return "unknown";
  // The service reports a call but returned none, so the remaining text is only a preamble and not an answer.
  return calls.length === 0 && says(/(tool|function).(call|use)/i) ? "malformed_call" : "complete";
}
