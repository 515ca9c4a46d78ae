import type { Binding } from "../../authority/manifest/manifest.ts";
import type { ToolRequest } from "../../authority/request.ts";
import type { Policy } from "../../authority/rules/approval_policy.ts";
import type { Label } from "../../authority/trust/labels.ts";
import type { Frame } from "../frame.ts";
import type { Reservation } from "../ports/handlers.ts";
import type { Run } from "../run.ts";
import type { Site } from "../trace.ts";
import type { Admitted } from "./admit.ts";

/** A request, and where in a run it is made. */
export interface ToolCall extends ToolRequest {
  run: Run;
  /** The caller's frame. */
  frame: Frame;
  site: Site;
  /** The label of `args`, as one record. */
  label?: Label;
}

/** The state left by a call's earlier rounds. A replay rebuilds it from their records. */
export interface History {
  /** The policy under which a person approved the call. */
  approved: Policy | null;
  dispatches: number;
  /** How often the binding's `retry` has resent the call since it began, or since an operator last retried it. */
  retries: number;
  /** Set while the outcome of an earlier dispatch is unknown. */
  mayHaveHadEffect: boolean;
}

/** One pass of a call through the gate. */
export interface Round {
  call: ToolCall;
  history: History;
  /** Counts from 1. */
  number: number;
  /** The journal key of the round's verdict. */
  key: string;
  /** Whether an earlier attempt at the run recorded that verdict. */
  isReplay: boolean;
  /** Set once an operator's resolution has replaced this round's own outcome. */
  isResolved?: true;
  /** The admitted call and its reserved process, held until the call is sent. A replayed round has none. */
  ready?: { admitted: Admitted; reservation: Reservation };
}

/** An id that is unique to a call and is the same in all its rounds. */
export function callId({ run, site }: ToolCall): string {
  return `${run.spec.run_id}:${site.key}`;
}

/** The tool's binding in today's manifest, which a replayed round may not have had. */
export function currentBinding({ run, tool }: ToolCall): Binding | undefined {
  return run.host.bound?.manifest.value.bindings.get(tool.ref);
}
