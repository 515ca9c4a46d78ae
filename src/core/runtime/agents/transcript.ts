import {
  DECISION_PROTOCOL,
  type DecisionProvider,
  type DecisionRequest,
  type Observation,
} from "../../../../sdk/wire.ts";
import { toPlain, toPlainFields } from "../../air/encode.ts";
import { schemaOfArguments, schemaOfType } from "../../air/json_schema.ts";
import type { Agent, Callable, Fields, Parameter, Value } from "../../air/model.ts";
import { nameOf } from "../../air/refs.ts";
import type { LeakGuard } from "../../authority/leaks/leak_guard.ts";
import { refuseLeak } from "../../authority/leaks/leaks.ts";
import type { ToubaError } from "../../errors/touba_error.ts";
import { openParameters } from "../fixed_arguments.ts";
import type { AgentCall } from "./agent.ts";

/** How many of the latest observations each request has its own copy of. Copying them all would be quadratic. */
const FRESH_COPIES = 16;

/** What a model chose, and what came of it. With a `callee` it was called, and its values have that one's types. */
export type Step =
  & { target_ref: string; arguments: Record<string, unknown>; callee?: Callable }
  & ({ value: unknown } | { error: ToubaError });

/** The part of a request that is the same at every step. */
type Preamble = Omit<DecisionRequest, "mode" | "step_index" | "observations">;

/** What one invocation of an agent shows its provider. Each step is converted, scanned and copied a bounded number of times. */
export class Transcript {
  readonly #steps: { step: Step; state: unknown }[] = [];
  readonly #observations: Observation[] = [];
  /** The provider's copies, so that it cannot change a value that the run goes on with. */
  readonly #copies: Observation[] = [];
  #preamble: Preamble | undefined;
  #scanned: { guard: LeakGuard; count: number } | undefined;

  constructor(private readonly call: AgentCall) {}

  get length(): number {
    return this.#steps.length;
  }

  add(step: Step, state: unknown): void {
    this.#steps.push({ step, state });
  }

  /** Throws if the request would hold a secret. */
  request(provider: DecisionProvider, isLast: boolean, guard: LeakGuard): DecisionRequest {
    const preamble = this.#preamble ??= preambleOf(this.call, provider);
    const observations = this.#observations;
    const firstFresh = Math.min(observations.length, Math.max(0, this.length - FRESH_COPIES));
    while (observations.length < this.length) observations.push(this.#observation(observations.length, provider));

    // A guard is replaced when it has a new secret to watch for.
    const unscanned = this.#scanned?.guard === guard
      ? observations.slice(this.#scanned.count)
      : [preamble, observations];
    refuseLeak(guard, unscanned, "SecretValueInAgentRequest", `what ${preamble.agent_name} would send to its provider`);
    this.#scanned = { guard, count: this.length };

    const [copy, fresh] = structuredClone([preamble, observations.slice(firstFresh)] as const);
    this.#copies.length = firstFresh;
    for (const observation of fresh) this.#copies.push(observation);
    return {
      ...copy,
      ...(isLast ? { mode: "finalization", capability_refs: [], capabilities: [] } : { mode: "capabilities" }),
      step_index: this.length,
      observations: [...this.#copies],
    };
  }

  #observation(step_index: number, { plainJson }: DecisionProvider): Observation {
    const { step, state } = this.#steps[step_index]!;
    const { target_ref, callee } = step;
    const observation: Observation = { step_index, target_ref, arguments: step.arguments, value: null };
    if ("error" in step) observation.error = describeError(step.error, callee !== undefined);
    else observation.value = step.value;
    if (state !== undefined) observation.state = state;
    if (!plainJson || !callee) return observation;

    const { types } = this.call.run.host.program;
    const open = types.fields(openParameters(this.call.agent, callee));
    observation.arguments = toPlainFields(open, step.arguments as Fields);
    if ("value" in step && callee.gives) observation.value = toPlain(types.of(callee.gives), step.value as Value);
    return observation;
  }
}

/** The help of a wrong value is for whoever wrote it. The help of a failed call is for the operator. */
function describeError({ code, message, help }: ToubaError, wasCalled: boolean): Observation["error"] {
  return { code, message: wasCalled || code === "AgentDecisionProviderUnavailable" ? message : `${message}; ${help}` };
}

function preambleOf({ run, agent, inputs }: AgentCall, { recovery, plainJson }: DecisionProvider): Preamble {
  const { program } = run.host;
  const form = plainJson ? "plain" : undefined;
  const shown = shownInputs(agent);
  return {
    protocol: DECISION_PROTOCOL,
    run_id: run.spec.run_id,
    agent_ref: agent.ref,
    agent_name: nameOf(agent.ref),
    responsibility: agent.responsibility,
    agent_signature: {
      inputs: shown,
      output: agent.gives,
      output_schema: agent.gives === null ? null : schemaOfType(program, agent.gives, form),
    },
    inputs: plainJson
      ? toPlainFields(program.types.fields(shown), inputs)
      : Object.fromEntries(Object.entries(inputs).filter(([name]) => shown.some((each) => each.name === name))),
    capability_refs: agent.uses,
    capabilities: agent.uses.map((ref) => {
      const target = program.callable(ref);
      const open = openParameters(agent, target);
      return {
        target_ref: ref,
        kind: target.kind,
        name: nameOf(ref),
        description: descriptionOf(target) ?? "",
        signature: { inputs: open, output: target.gives },
        input_schema: schemaOfArguments(program, open, form),
      };
    }),
    ...(recovery === true && { recovery }),
    ...(agent.human_review === false && { human_review: false }),
  };
}

/** A model is not shown a fixed argument, and so not an input that is one. */
function shownInputs({ takes, fixed_arguments = [] }: Agent): Parameter[] {
  const fixed = fixed_arguments.flatMap((use) => use.arguments.map(({ value }) => value));
  return takes.filter(({ name }) => !fixed.some((value) => value.kind === "name" && value.name === name));
}

export function descriptionOf(target: Callable): string | null {
  return target.description ?? (target.kind === "agent" ? target.responsibility : null);
}
