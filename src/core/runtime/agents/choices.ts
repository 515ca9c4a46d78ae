/**
 * Checks on what a provider or a preset chose. Each returns its error, so the agent can show it to the model or throw.
 */
import { decodeArguments, decodeValue } from "../../air/decode.ts";
import type { Callable, Fields, Value } from "../../air/model.ts";
import { nameOf } from "../../air/refs.ts";
import { fieldLabel, join, type Label, recordLabel } from "../../authority/trust/labels.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { computeAll } from "../expressions/compute.ts";
import { Scope } from "../expressions/scope.ts";
import { fixedExpressions, openParameters } from "../fixed_arguments.ts";
import { leakGuard } from "../run.ts";
import type { AgentCall } from "./agent.ts";

type Refusal = { error: ToubaError };

/** Supplies a callee's arguments. `open` is the callee without the parameters that `uses … with` fixes. */
type Given = (open: Callable) => { args: unknown; label: Label };

interface Choice {
  callee: Callable;
  args: Fields;
  label: Label;
  /** `args` without the fixed ones. */
  chosen: Fields;
}

export async function readChoice(
  call: AgentCall,
  step_index: number,
  targetRef: string,
  given: Given,
): Promise<Choice | Refusal> {
  const { run, site, agent, inputs } = call;
  const { program } = run.host;
  if (!agent.uses.includes(targetRef)) {
    // Messages must hold no free text from a model, so the ref is quoted only if the program declares it.
    const declared = program.find(targetRef)?.ref ?? null;
    return notAllowed(call, step_index, declared, `chose ${declared ?? "something undeclared"}, which it does not use`);
  }
  const callee = program.callable(targetRef);
  const open = openParameters(agent, callee);
  const { args: sent, label: sentLabel } = given({ ...callee, takes: open });
  const decoded = decodeArguments(program, open, sent, { guard: leakGuard(run) });
  if ("fault" in decoded) {
    const message = `${nameOf(agent.ref)} gave wrong arguments to ${nameOf(callee.ref)}: ${decoded.fault.message}`;
    const error = new ToubaError("AgentCapabilityArgumentsInvalid", message, { help: decoded.fault.help });
    return refused(call, step_index, callee.ref, error);
  }
  const payload = { agent_ref: agent.ref, step_index, target_ref: callee.ref };
  run.trace.emit("agent_capability_selected", site, payload, step_index);

  const fixed = fixedExpressions(agent, callee);
  const scope = Scope.of(inputs, call.label);
  const label = join(recordLabel(open.map(({ name }) => [name, fieldLabel(sentLabel, name)])), scope.labelOfAll(fixed));
  const args = { ...await computeAll(run, fixed, scope), ...decoded.value };
  return { callee, args, label, chosen: decoded.value };
}

export function readResult({ run, agent }: AgentCall, result: unknown): { value: Value } | Refusal {
  if (agent.gives === null) return { value: result as Value };
  const decoded = decodeValue(run.host.program, agent.gives, result, { guard: leakGuard(run) });
  if ("value" in decoded) return decoded;
  const message = `the result of ${nameOf(agent.ref)} is not what it gives: ${decoded.fault.message}`;
  return { error: new ToubaError("AgentInterfaceResultTypeMismatch", message, { help: decoded.fault.help }) };
}

export function refuseReview(call: AgentCall, stepIndex: number): Refusal {
  return notAllowed(call, stepIndex, null, "asked for a review, and has human.review never");
}

function notAllowed(call: AgentCall, stepIndex: number, targetRef: string | null, what: string): Refusal {
  const { ref, uses } = call.agent;
  const help = `it may call only ${uses.join(", ") || "nothing"}`;
  const error = new ToubaError("AgentCapabilityNotAllowed", `${nameOf(ref)} ${what}`, { help });
  return refused(call, stepIndex, targetRef, error);
}

function refused(call: AgentCall, step_index: number, target_ref: string | null, error: ToubaError): Refusal {
  const payload = { agent_ref: call.agent.ref, step_index, target_ref, runtime_error_code: error.code };
  call.run.trace.emit("agent_capability_refused", call.site, payload, step_index);
  return { error };
}
