import { decodeArguments } from "../../../core/air/decode.ts";
import type { Fields } from "../../../core/air/model.ts";
import { nameOf } from "../../../core/air/refs.ts";
import type { Type } from "../../../core/air/types.ts";
import { type Label, recordLabel, untrusted } from "../../../core/authority/trust/labels.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { documentOf } from "../../../core/json/jsonc.ts";
import type { RunRequest } from "../../../host/run_spec.ts";
import type { Intake, Started } from "../../../host/scheduler/intake.ts";
import type { EnabledTrigger } from "./enabled_triggers.ts";
import type { PayloadReader } from "./read_payload.ts";
import { WEBHOOK_SCHEMES } from "./webhook_schemes.ts";

export interface TriggerEvent {
  id: string;
  /** A schedule has no payload. */
  read?: PayloadReader;
}

/** Starts a trigger's run, unless this event already did. A refused event is neither remembered nor counted. */
export async function fire(intake: Intake, trigger: EnabledTrigger, event: TriggerEvent): Promise<Started> {
  const { ref, target, limits, signature } = trigger;
  return await intake.deliver({
    trigger: { ref, timeoutMs: limits.timeout_ms },
    eventId: event.id,
    keepMs: WEBHOOK_SCHEMES[signature?.scheme ?? "touba"].keepMs,
    requestFor(runsToday): RunRequest {
      if (runsToday > limits.max_runs_per_day) throw dailyLimit(trigger);
      const inputs = documentOf("the payload", inputsOf(trigger, event));
      return { entry: target, inputs, initiator: ref, label: labelOf(trigger) };
    },
  });
}

/** A sender may add fields at any time, so fields that the record does not declare are dropped. */
function inputsOf(trigger: EnabledTrigger, event: TriggerEvent): Fields {
  const { program, target } = trigger;
  const given = trigger.arguments.map((argument) => {
    if ("value" in argument) return [argument.name, argument.value];
    const type = typeOfArgument(trigger, argument.name);
    const value = event.read?.(argument.payload_path, type);
    if (value !== undefined || type.kind === "optional") return [argument.name, value ?? null];
    throw new ToubaError("EntryInputSchemaInvalid", `the payload lacks ${argument.payload_path.join(".")}`, {
      help: "send it in a JSON body, or with no body in the query",
    });
  });
  const decoded = decodeArguments(program, target.takes, Object.fromEntries(given), { dropUnknown: true });
  if ("value" in decoded) return decoded.value;
  const message = `the payload does not fit ${nameOf(target.ref)}: ${decoded.fault.message}`;
  throw new ToubaError("EntryInputSchemaInvalid", message, { help: decoded.fault.help });
}

/** A payload is untrusted even when signed: the signature says who sent it, not who wrote its content. */
function labelOf({ ref, arguments: given }: EnabledTrigger): Label {
  const fromPayload = given.filter((argument) => "payload_path" in argument);
  return recordLabel(fromPayload.map(({ name }) => [name, untrusted({ kind: "webhook", ref })]));
}

export function typeOfArgument({ program, target }: EnabledTrigger, name: string): Type {
  return program.types.of(target.takes.find((parameter) => parameter.name === name)!.type_ref);
}

function dailyLimit({ ref, limits }: EnabledTrigger): ToubaError {
  const message = `${nameOf(ref)} has reached its max_runs_per_day of ${limits.max_runs_per_day}`;
  const midnight = new Date().setUTCHours(24, 0, 0, 0);
  return new ToubaError("TriggerDailyLimitReached", message, {
    help: "the count starts again at midnight UTC",
    facts: { retry_after_s: Math.ceil((midnight - Date.now()) / 1000) },
  });
}
