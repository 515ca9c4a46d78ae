import type { Ref } from "../../air/model.ts";
import type { Amounts, Usage } from "../../authority/rules/rate_limit.ts";

/** A call that a rate limit is to count. */
export interface UsageClaim {
  tool_ref: Ref;
  call_id: string;
  at: number;
  periodMs: number;
  amounts: Amounts;
}

/** The calls of rate-limited tools, across all the runs of one journal. */
export interface ToolUsage {
  /**
   * Calls `decide` with what other calls have used in the period, or with nothing if this call is already counted, and
   * counts the call if `decide` allows it. The two steps are atomic. `decide` may be called more than once.
   */
  claim<Decision extends { kind: string }>(claim: UsageClaim, decide: (used?: Usage) => Decision): Promise<Decision>;
}
