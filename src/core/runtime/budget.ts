import { RUN_LIMITS, type RunLimits } from "../air/model.ts";
import type { Code } from "../errors/codes.ts";
import { ToubaError } from "../errors/touba_error.ts";
import { isFirstRoundKey, isProviderDecisionKey } from "./journal_keys.ts";

type Limit = keyof RunLimits;
type Counted = Exclude<Limit, "max_run_ms">;

const BUDGETS: Record<Limit, { code: Code; unit: string }> = {
  max_run_ms: { code: "RunTimeBudgetExceeded", unit: "ms" },
  max_steps: { code: "StepBudgetExceeded", unit: "steps" },
  max_tool_calls: { code: "ToolCallBudgetExceeded", unit: "tool calls" },
  max_agent_invocations: { code: "AgentInvocationBudgetExceeded", unit: "agent invocations" },
  max_provider_calls: { code: "AgentDecisionProviderBudgetExceeded", unit: "provider calls" },
  max_tokens: { code: "TokenBudgetExceeded", unit: "tokens" },
};

const RECOUNTED = ["max_steps", "max_agent_invocations", "max_tokens"] as const;

/** What a run may spend. Steps, agent invocations and tokens are not stored, because a replay counts them again. */
export class Budget {
  readonly limits: RunLimits = {};
  readonly #spent = { max_steps: 0, max_tool_calls: 0, max_agent_invocations: 0, max_provider_calls: 0, max_tokens: 0 };

  /** Each limit is the least that any source sets. */
  constructor(...sources: (RunLimits | undefined)[]) {
    for (const limit of RUN_LIMITS) {
      let least = Infinity;
      for (const source of sources) least = Math.min(least, source?.[limit] ?? Infinity);
      if (least < Infinity) this.limits[limit] = least;
    }
  }

  /**
   * Counts all recorded calls before replay starts. Otherwise a fast branch could spend what a slower one already had.
   */
  carryOver(recordedKeys: readonly string[]): void {
    for (const key of recordedKeys) {
      if (isFirstRoundKey(key)) this.#spent.max_tool_calls++;
      else if (isProviderDecisionKey(key)) this.#spent.max_provider_calls++;
    }
  }

  /** Adds to a count, and returns an error if the count is now over its limit. */
  charge(limit: Counted, amount = 1): ToubaError | undefined {
    this.#spent[limit] += amount;
    return this.#spent[limit] > (this.limits[limit] ?? Infinity) ? this.refusal(limit) : undefined;
  }

  /** Returns an error if nothing is left. It is for work whose cost is known only afterwards. */
  exhausted(limit: Counted): ToubaError | undefined {
    return this.#spent[limit] >= (this.limits[limit] ?? Infinity) ? this.refusal(limit) : undefined;
  }

  /** Returns an error if replaying another branch has pushed a count over its limit, so that no new call starts. */
  overdrawn(): ToubaError | undefined {
    const limit = RECOUNTED.find((each) => this.#spent[each] > (this.limits[each] ?? Infinity));
    return limit && this.refusal(limit);
  }

  refusal(limit: Limit): ToubaError {
    const { code, unit } = BUDGETS[limit];
    const allowed = this.limits[limit]!;
    return new ToubaError(code, `the run has spent its budget of ${allowed} ${unit}`, {
      help:
        `raise ${limit} in each place that sets it: limits run, the manifest's run_limits, or the flag; then start a new run`,
      facts: { limit, allowed },
    });
  }
}

export function isSpentBudget({ code }: ToubaError): boolean {
  return code === "AgentStepLimitExceeded" || Object.values(BUDGETS).some((budget) => budget.code === code);
}
