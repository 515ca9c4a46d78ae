import type { Decision } from "../../../../sdk/wire.ts";
import type { Agent, Fields, Value } from "../../air/model.ts";
import { nameOf } from "../../air/refs.ts";
import { errorLabel, join, type Label, labelError, whole } from "../../authority/trust/labels.ts";
import type { Code } from "../../errors/codes.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { requireApproval } from "../approvals.ts";
import { attempt } from "../attempt.ts";
import { byName, type Invoke } from "../calls.ts";
import { Scope } from "../expressions/scope.ts";
import type { Frame } from "../frame.ts";
import { publicText } from "../gate/outcome.ts";
import { leakGuard, type Run } from "../run.ts";
import type { Site } from "../trace.ts";
import { readChoice, readResult, refuseReview } from "./choices.ts";
import { nextDecision, undescribedCapabilities, unusableReply } from "./decide.ts";
import { type Step, Transcript } from "./transcript.ts";

const DEFAULT_MAX_STEPS = 8;

/**
 * A model is never shown these errors, although their family would allow it, because only the operator can fix them.
 */
const NEVER_OBSERVED: Code[] = [
  "InternalError",
  "McpLoginFailed",
  "McpToolMissing",
  "ToolBindingMissing",
  "ToolHandlerSandboxAccessDenied",
  "ToolHandlerSdkMissing",
];

const HANDLER_BUGS = [
  "UnhandledHandlerError",
  "HandlerNotImplemented",
  "ToolHandlerNonZeroExit",
  "ToolHandlerProcessError",
  "ToolHandlerInvalidResponse",
  "ToolOutputSchemaInvalid",
];

export interface AgentCall {
  run: Run;
  /** The agent's own frame. */
  frame: Frame;
  site: Site;
  agent: Agent;
  inputs: Fields;
  label?: Label;
}

/** Runs an agent. It has no body: a provider or a preset chooses its calls, and each is checked like any other call. */
export async function runAgent(call: AgentCall, invoke: Invoke): Promise<Value> {
  const { run, site, agent } = call;
  const overBudget = run.budget.charge("max_agent_invocations");
  if (overBudget) throw overBudget;
  const agent_invocation_id = `${run.spec.run_id}:${site.key}`;
  run.trace.emit("agent_invocation_authorized", site, { agent_ref: agent.ref, agent_invocation_id });
  return await (run.spec.has_provider ? new AgentLoop(call, invoke).run() : followPreset(call, invoke));
}

async function followPreset(call: AgentCall, invoke: Invoke): Promise<Value> {
  const { run, frame, agent, inputs } = call;
  const preset = run.spec.agent_decisions?.[agent.ref];
  const targetRef = preset?.target_ref ?? (agent.uses.length === 1 ? agent.uses[0] : undefined);
  if (targetRef === undefined) {
    throw new ToubaError("AgentDecisionRequired", `nothing decides what ${nameOf(agent.ref)} calls`, {
      help: "pass --agent-decision-provider, or name its choice in --agent-decisions",
    });
  }
  const choice = await readChoice(call, 0, targetRef, (open) => {
    const scope = Scope.of(inputs, call.label);
    for (const [name, value] of Object.entries(preset?.arguments ?? {})) scope.set(name, value);
    const { args, label } = byName(open, scope, agent);
    return { args: { ...args, ...preset?.arguments }, label };
  });
  if ("error" in choice) throw choice.error;
  const result = readResult(call, await invoke(run, frame, { ...choice, node: agent }));
  if ("error" in result) throw result.error;
  return result.value;
}

/**
 * One invocation of an agent with a provider. Each step asks for a decision, carries it out and records the outcome.
 */
class AgentLoop {
  readonly #transcript: Transcript;
  /** All the untrusted data that the model has been shown, and so the label of whatever it writes. */
  #seen: Label;

  constructor(private readonly call: AgentCall, private readonly invoke: Invoke) {
    this.#transcript = new Transcript(call);
    this.#see(call.label);
  }

  async run(): Promise<Value> {
    try {
      const result = await this.#untilAnswered();
      this.call.frame.resultLabel = this.#seen;
      return result;
    } catch (thrown) {
      throw thrown instanceof ToubaError ? labelError(thrown, this.#seen) : thrown;
    } finally {
      this.#transcript.end();
    }
  }

  async #untilAnswered(): Promise<Value> {
    const { run, site, agent } = this.call;
    const [undescribed] = undescribedCapabilities(run.host.program, agent);
    if (undescribed) throw undescribed;
    const maxSteps = run.spec.max_agent_steps ?? DEFAULT_MAX_STEPS;
    let lastError: ToubaError | undefined;

    for (let step_index = 0;; step_index++) {
      const isLast = step_index >= maxSteps;
      const { decision, recovery, key } = await nextDecision(this.call, this.#transcript, isLast);
      const action = "action" in decision ? decision.action : "call";
      if (isLast && (action === "call" || action === "request_human_review")) {
        throw outOfSteps(agent, maxSteps, lastError);
      }
      const step = await this.#act(decision, step_index);
      if ("result" in step) return step.result;

      lastError = "error" in step ? step.error : undefined;
      if (lastError && (isLast || !recovery)) {
        if (action === "unusable_reply") run.retryable.set(lastError, [key]);
        throw lastError;
      }
      if (lastError) {
        // The trace must hold no free text from a model, so the ref is kept only if the program declares it.
        const target_ref = run.host.program.find(step.target_ref)?.ref ?? null;
        const payload = { agent_ref: agent.ref, step_index, target_ref, runtime_error_code: lastError.code };
        run.trace.emit("agent_error_observed", site, payload, step_index);
        if (isHandlerBug(lastError) && !run.replayed.has(lastError)) run.onHandlerBug?.(lastError);
      }
      this.#transcript.add(step, decision.state);
    }
  }

  /** Carries out a decision. An error that the model could correct is returned in the step, and any other is thrown. */
  async #act(decision: Decision, stepIndex: number): Promise<Step | { result: Value }> {
    const { run, agent } = this.call;
    if (!("action" in decision)) return await this.#call(decision.target_ref, decision.arguments ?? {}, stepIndex);
    switch (decision.action) {
      case "answer_directly": {
        const { result = null } = decision;
        const read = readResult(this.call, result);
        return "value" in read
          ? { result: read.value }
          : { target_ref: `result:${agent.ref}`, arguments: { result }, ...read };
      }
      case "request_human_review":
        return await this.#review(decision.review_prompt, stepIndex);
      case "unusable_reply":
        return { target_ref: `reply:${agent.ref}`, arguments: {}, error: unusableReply(run, decision.reason) };
      case "cannot_complete":
        throw gaveUp(this.call, decision.reason);
    }
  }

  async #call(target_ref: string, given: Record<string, unknown>, stepIndex: number): Promise<Step> {
    const { run, frame, agent } = this.call;
    const choice = await readChoice(this.call, stepIndex, target_ref, () => ({ args: given, label: this.#seen }));
    if ("error" in choice) return { target_ref, arguments: given, ...choice };
    const { callee, args, label, chosen } = choice;
    const outcome = await attempt(frame, () => this.invoke(run, frame, { callee, args, label, node: agent }));
    if ("error" in outcome && !mayBeObserved(outcome.error)) throw outcome.error;
    this.#see("error" in outcome ? errorLabel(outcome.error) : frame.resultLabel);
    return { target_ref, arguments: chosen, callee, ...outcome };
  }

  async #review(review_prompt: string, stepIndex: number): Promise<Step> {
    const { run, frame, agent } = this.call;
    const step = { target_ref: `approval:${agent.ref}`, arguments: { review_prompt } };
    if (agent.human_review === false) return { ...step, ...refuseReview(this.call, stepIndex) };
    frame.disclose(this.#seen);
    const request = { ref: step.target_ref, context: review_prompt, policy: {} };
    const answer = await requireApproval(run, frame, { key: frame.nextKey(), ref: agent.ref, node: agent }, request);
    return { ...step, value: { decision: answer.decision, ...("comment" in answer && { comment: answer.comment }) } };
  }

  #see(label: Label): void {
    const { frame } = this.call;
    this.#seen = join(this.#seen, whole(label));
    frame.steeredBy = join(frame.steeredBy, this.#seen);
  }
}

function mayBeObserved({ family, code }: ToubaError): boolean {
  return (family === "handler" || family === "business") && !NEVER_OBSERVED.includes(code);
}

/** An error that a handler reports on purpose, such as a missing order, is no bug. */
function isHandlerBug({ code, facts }: ToubaError): boolean {
  return HANDLER_BUGS.some((bug) => bug === code || bug === facts.handler_error_code);
}

function gaveUp({ run, agent }: AgentCall, reason: string): ToubaError {
  const message = `${nameOf(agent.ref)} cannot complete its task: ${publicText(leakGuard(run), reason)}`;
  return new ToubaError("AgentCannotComplete", message, {
    help: "give it other inputs or capabilities, and run again",
  });
}

/** An error that the model never corrected keeps its code, so `on failure` catches it as it would without recovery. */
function outOfSteps(agent: Agent, allowed: number, uncorrected: ToubaError | undefined): ToubaError {
  const message = `${nameOf(agent.ref)} gave no answer within ${allowed} steps`;
  const spent = new ToubaError("AgentStepLimitExceeded", message, {
    help: "sharpen its responsibility, or raise --max-agent-steps",
    facts: { limit: "max_agent_steps", allowed },
  });
  if (!uncorrected) return spent;
  const { code, help, place, facts } = uncorrected;
  return new ToubaError(code, uncorrected.message, { help, place, facts, others: spent.diagnostics });
}
