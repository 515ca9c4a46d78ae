import type { Layer } from "../../authority/grants/permissions.ts";
import type { Binding } from "../../authority/manifest/manifest.ts";
import type { Policy } from "../../authority/rules/approval_policy.ts";
import type { Cause } from "../../authority/rules/decide_call.ts";
import type { Rememberable } from "../../authority/rules/remembering.ts";
import type { Source } from "../../authority/trust/labels.ts";
import type { Failure } from "../failure.ts";
import type { Outcome } from "./outcome.ts";

/** What a binding's `effect_contract` lets the gate do about a dispatch that was lost. */
export type Contract = "none" | "idempotent_write" | "write" | "undeclared";

interface Refused {
  failure: Failure;
  causes?: Cause[];
}

interface NeedsApproval {
  approval: Policy;
  remember?: Rememberable;
  causes?: Cause[];
}

export interface Allowed {
  /** The sandbox's layers. The key is `fences` because journals and traces store it under that name. */
  fences: Layer[];
  /**
   * Why the result is untrusted: `own` if the tool itself is the source, or else the sources that it inherits, which
   * may be none. Absent if the manifest has no `untrusted_data`.
   */
  sources?: "own" | Source[];
}

/** A call with no effect is safe to repeat, so it is made at once and recorded with its outcome. */
interface Read extends Allowed {
  outcome: Outcome;
}

/** Any other call is announced before it is sent. `dispatching` names the attempt at the run that will send it. */
interface Write extends Allowed {
  dispatching: string;
  contract: Contract;
}

/** What the gate decided in one round, as the journal keeps it. The kinds are told apart by their keys. */
export type StoredVerdict = Refused | NeedsApproval | Read | Write;

export type Verdict =
  | (Refused & { kind: "refused"; outcome: Outcome })
  | (NeedsApproval & { kind: "needs_approval" })
  | (Read & { kind: "read" })
  | (Write & { kind: "write" });

/** A verdict that leads to an outcome. */
export type FinalVerdict = Exclude<Verdict, { kind: "needs_approval" }>;

export function readVerdict(stored: StoredVerdict): Verdict {
  if ("outcome" in stored) return { kind: "read", ...stored };
  if ("dispatching" in stored) return { kind: "write", ...stored };
  if ("approval" in stored) return { kind: "needs_approval", ...stored };
  return { kind: "refused", ...stored, outcome: { effect: "not_applied", failure: stored.failure } };
}

export function contractOf(binding: Binding | undefined): Contract {
  const contract = binding?.effect_contract;
  if (contract?.kind !== "external_write") return contract?.kind ?? "undeclared";
  return contract.retry_mode === "idempotency_key" ? "idempotent_write" : "write";
}
