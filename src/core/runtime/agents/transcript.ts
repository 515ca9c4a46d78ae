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
import type { Conversation, LoadedProvider } from "../ports/provider.ts";
import type { AgentCall } from "./agent.ts";
import { converseWith } from "./converse_with.ts";

type Provider = DecisionProvider | LoadedProvider;

/** A model's choice and its outcome. `callee` is set if the call was made, and gives the types of the values. */
export type Step =
  & { target_ref: string; arguments: Record<string, unknown>; callee?: Callable }
  & ({ value: unknown } | { error: ToubaError });

/** The part of a request that is the same at every step. */
type Preamble = Omit<DecisionRequest, "mode" | "step_index" | "observations">;

/** What one invocation of an agent shows its provider. Each step is converted and scanned once. */
export class Transcript {
  readonly #steps: { step: Step; state: unknown }[] = [];
  readonly #observations: Observation[] = [];
  #current: { provider: Provider; conversation: Conversation } | undefined;
  #preamble: Preamble | undefined;
  #scanned: { guard: LeakGuard; count: number } | undefined;

  constructor(private readonly call: AgentCall) {}

  get length(): number {
    return this.#steps.length;
  }

  add(step: Step, state: unknown): void {
    this.#steps.push({ step, state });
  }

  /** Starts a new conversation if the provider was replaced after a crash, since the new one has seen nothing yet. */
  conversationWith(provider: Provider): Conversation {
    if (this.#current?.provider !== provider) {
      this.end();
      const conversation = typeof provider === "function" ? converseWith(provider) : provider.startConversation();
      this.#current = { provider, conversation };
    }
    return this.#current.conversation;
  }

  end(): void {
    this.#current?.conversation.end();
  }

  /** Throws if the request would hold a secret. It shares its values with the run, so it must not be changed. */
  request(provider: Provider, isLast: boolean, guard: LeakGuard): DecisionRequest {
    const preamble = this.#preamble ??= preambleOf(this.call, provider);
    const observations = this.#observations;
    while (observations.length < this.length) observations.push(this.#observation(observations.length, provider));

    // A new guard means that there is a new secret to look for, so everything is scanned again.
    const unscanned = this.#scanned?.guard === guard
      ? observations.slice(this.#scanned.count)
      : [preamble, observations];
    refuseLeak(guard, unscanned, "SecretValueInAgentRequest", `what ${preamble.agent_name} would send to its provider`);
    this.#scanned = { guard, count: this.length };

    return {
      ...preamble,
      ...(isLast ? { mode: "finalization", capability_refs: [], capabilities: [] } : { mode: "capabilities" }),
      step_index: this.length,
      observations,
    };
  }

  #observation(step_index: number, { plainJson }: Provider): Observation {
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

/**
 * The model gets an error's `help` only for a value that it wrote. The help of a failed call is meant for the operator.
 */
function describeError({ code, message, help }: ToubaError, wasCalled: boolean): Observation["error"] {
  return { code, message: wasCalled || code === "AgentDecisionProviderUnavailable" ? message : `${message}; ${help}` };
}

function preambleOf({ run, agent, inputs }: AgentCall, { recovery, plainJson }: Provider): Preamble {
  const { program } = run.host;
  const encoding = plainJson ? "plain" : undefined;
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
      output_schema: agent.gives === null ? null : schemaOfType(program, agent.gives, encoding),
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
        input_schema: schemaOfArguments(program, open, encoding),
      };
    }),
    ...(recovery === true && { recovery }),
    ...(agent.human_review === false && { human_review: false }),
  };
}

/** Hides the inputs that are passed on as fixed arguments, because a model must not see a fixed argument. */
function shownInputs({ takes, fixed_arguments = [] }: Agent): Parameter[] {
  const fixed = fixed_arguments.flatMap((use) => use.arguments.map(({ value }) => value));
  return takes.filter(({ name }) => !fixed.some((value) => value.kind === "name" && value.name === name));
}

export function descriptionOf(target: Callable): string | null {
  return target.description ?? (target.kind === "agent" ? target.responsibility : null);
}
