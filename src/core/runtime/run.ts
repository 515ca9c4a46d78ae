import type { Fields, Ref, RunLimits } from "../air/model.ts";
import type { LeakGuard } from "../authority/leaks/leak_guard.ts";
import type { Caller, ToolRequest } from "../authority/request.ts";
import type { Rememberable } from "../authority/rules/remembering.ts";
import type { Label } from "../authority/trust/labels.ts";
import type { ToubaError } from "../errors/touba_error.ts";
import type { Budget } from "./budget.ts";
import type { Clock } from "./clock.ts";
import type { McpClient } from "./ports/client.ts";
import type { ReportedError } from "./ports/handlers.ts";
import type { Host } from "./ports/host.ts";
import type { Prompter } from "./ports/prompter.ts";
import type { PresetAnswers } from "./preset_answers.ts";
import type { PendingWait, Question, UnresolvedEffect } from "./questions.ts";
import type { ShownMessage } from "./result.ts";
import type { Time } from "./time.ts";
import type { TraceLog } from "./trace.ts";

/** What a run was asked to do. It is stored, and is the same on every attempt. */
export interface RunSpec extends Caller {
  run_id: string;
  entry_ref: Ref;
  inputs: Fields;
  meta?: ToolRequest["meta"];
  /** Which of the inputs are untrusted. */
  label?: Label;
  /** The untrusted data that the caller, if it is a model, has seen. */
  steered_by?: Label;
  /** For a question that Touba itself asks, which is a run of a single approval: how the answer may be remembered. */
  remember?: Rememberable;
  limits?: RunLimits;
  max_loop_iterations?: number;
  max_agent_steps?: number;
  /** Stored so that a resume decides the same way, since providers and presets leave different records. */
  has_provider: boolean;
  /** What each agent calls when there is no provider, by agent ref. */
  agent_decisions?: Record<Ref, { target_ref: Ref; arguments?: Fields }>;
}

/** One attempt at a run: its start, or a resume. */
export interface Run {
  readonly host: Host;
  readonly spec: RunSpec;
  readonly caller: Caller;
  readonly client: McpClient | undefined;
  /** This attempt's id, which distinguishes its dispatches from those that a crashed attempt left behind. */
  readonly attempt: string;
  readonly budget: Budget;
  readonly clock: Clock;
  readonly time: Time;
  readonly trace: TraceLog;
  readonly prompter: Prompter;
  readonly presets: PresetAnswers;
  readonly messages: ShownMessage[];
  readonly unanswered: (Question | PendingWait)[];
  /** The failed calls that an operator may resolve, though the run does not wait for that. */
  readonly resolvable: UnresolvedEffect[];
  /** Called when an agent recovers from a handler's bug, which the run's result would otherwise hide. */
  readonly onHandlerBug?: (error: ToubaError) => void;
  /** Failures that are worth trying again, with their journal keys. If one ends the run, its records are dropped. */
  readonly retryable: WeakMap<ToubaError, string[]>;
  /** The rounds of tool calls that ended in a failure, and that an operator may retry if it ends the run. */
  readonly failedRounds: WeakMap<ToubaError, string[]>;
  /** The rounds whose dispatch this attempt leaves with an unknown outcome, in any branch. */
  readonly lostRounds: Set<string>;
  /** The question behind each refused answer. It stays open if that refusal ends the run. */
  readonly refusedAnswers: WeakMap<ToubaError, Question>;
  /** The whole of each error that an MCP server reported. */
  readonly reported: WeakMap<ToubaError, ReportedError>;
  /** Failures that came from the journal and did not happen in this attempt. */
  readonly replayed: WeakSet<ToubaError>;
}

export function leakGuard({ host, caller }: Run): LeakGuard {
  return host.secrets.current(caller.initiator).guard;
}
