import type { TokenUsage } from "../../../../sdk/wire.ts";
import type { TraceEvent } from "../trace.ts";

const CHARACTERS_PER_TOKEN = 4;

/** Estimates the usage of a provider that reports none, so that `max_tokens` still limits it. */
export function estimateUsage(request: unknown, decision: unknown): TokenUsage & { estimated: true } {
  const tokensIn = (value: unknown): number => Math.ceil(JSON.stringify(value).length / CHARACTERS_PER_TOKEN);
  return { input_tokens: tokensIn(request), output_tokens: tokensIn(decision), estimated: true };
}

/** All the tokens in a run's trace, or `undefined` if no provider counted any. */
export function tokensSpent(events: readonly TraceEvent[]): TokenUsage | undefined {
  const counts = events.filter(({ kind }) => kind === "agent_decision_received").map(({ payload }) => payload);
  if (counts.length === 0) return undefined;
  const sum = (key: string): number => counts.reduce((total, payload) => total + Number(payload[key]), 0);
  return { input_tokens: sum("input_tokens"), output_tokens: sum("output_tokens") };
}
