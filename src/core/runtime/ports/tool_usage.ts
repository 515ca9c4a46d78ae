import type { Ref } from "../../air/model.ts";
import type { Amounts, Usage } from "../../authority/rules/rate_limit.ts";

/** A call that a rate limit is to count. */
export interface Claim {
  tool_ref: Ref;
  call_id: string;
  at: number;
  periodMs: number;
  amounts: Amounts;
}

/** The calls of rate-limited tools, across all the runs of one journal. */
export interface ToolUsage {
  /**
   * Shows `decide` what other calls have used in the period, or nothing if this call is counted already, and counts it
   * if that allows it. No other claim comes in between. `decide` may be asked more than once.
   */
  claim<Decision extends { kind: string }>(claim: Claim, decide: (used?: Usage) => Decision): Promise<Decision>;
}
