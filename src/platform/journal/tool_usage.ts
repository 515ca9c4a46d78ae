import type { Usage } from "../../core/authority/rules/rate_limit.ts";
import type { ToolUsage, UsageClaim } from "../../core/runtime/ports/tool_usage.ts";
import type { Database } from "./database.ts";

/** Calls are kept this long at least, so that a limit whose period is made longer still counts them. */
const KEEP_MS = 31 * 86_400_000;

export class SqliteToolUsage implements ToolUsage {
  constructor(private readonly database: Database) {}

  /** This commit is not synced, because the call's verdict is synced right after it, which covers both. */
  claim<Decision extends { kind: string }>(claim: UsageClaim, decide: (used?: Usage) => Decision): Promise<Decision> {
    const { database } = this;
    const { tool_ref, call_id, at, periodMs } = claim;
    return database.transaction("process", () => {
      const own = "SELECT 1 FROM tool_usage WHERE tool_ref = ? AND call_id = ? AND at > ?";
      if (database.get(own, tool_ref, call_id, at - periodMs)) return decide();
      const decision = decide(this.#used(claim));
      if (decision.kind !== "allow") return decision;
      // An amount that was not a number is `Infinity`, which is stored as `null` and adds nothing to the total.
      const amounts = JSON.stringify(Object.fromEntries(claim.amounts));
      database.run("INSERT OR REPLACE INTO tool_usage VALUES (?, ?, ?, ?)", tool_ref, call_id, at, amounts);
      database.run("DELETE FROM tool_usage WHERE tool_ref = ? AND at < ?", tool_ref, at - Math.max(periodMs, KEEP_MS));
      return decision;
    });
  }

  #used({ tool_ref, at, periodMs, amounts }: UsageClaim): Usage {
    const inPeriod = <Row>(select: string): Row[] =>
      this.database.all<Row>(`SELECT ${select}`, tool_ref, at - periodMs);
    const where = "WHERE tool_ref = ? AND at > ?";
    const [counted] = inPeriod<{ calls: number }>(`count(*) AS calls FROM tool_usage ${where}`);
    const sums = amounts.size === 0 ? [] : inPeriod<{ key: string; total: number }>(
      `key, total(value) AS total FROM tool_usage, json_each(amounts) ${where} GROUP BY key`,
    );
    return { calls: counted!.calls, amounts: new Map(sums.map(({ key, total }) => [key, total])) };
  }
}
