import type { DecisionContext, TokenUsage } from "../wire.ts";
import type { Conversation } from "./conversation.ts";
import type { JsonObject } from "./loose_json.ts";

/** An optional part of a request, which not every service or model supports. */
export type Feature = "tool_choice" | "parallel_tool_calls" | "strict";

/** One way to reach a model. */
export interface Service {
  features: Feature[];
  /** Makes one attempt. Throws a `ServiceError` if the service fails. */
  ask(conversation: Conversation, features: Feature[], context: DecisionContext): Promise<ModelReply>;
}

export interface ModelReply {
  ending: "complete" | "cut_short" | "filtered" | "malformed_call" | "unknown";
  refusal?: string;
  text: string;
  calls: ModelCall[];
  usage?: TokenUsage;
  /** What must be sent back to the service with this reply, given which of its calls the history keeps. */
  toSendBack?(kept: ModelCall | undefined): JsonObject | undefined;
}

export interface ModelCall {
  name: unknown;
  arguments: unknown;
}

export function tokenUsage(input: unknown, output: unknown): TokenUsage | undefined {
  const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;
  return isCount(input) && isCount(output) && input > 0 ? { input_tokens: input, output_tokens: output } : undefined;
}
