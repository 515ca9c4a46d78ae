import type { Tool } from "../../../core/air/model.ts";
import type { Program } from "../../../core/air/program.ts";
import { nameOf } from "../../../core/air/refs.ts";
import type { TypedField } from "../../../core/air/types.ts";
import type { Diagnostic } from "../../../core/errors/diagnostic.ts";
import type { Host } from "../../../core/runtime/ports/host.ts";
import { type EnabledTrigger, enabledTriggers } from "./enabled_triggers.ts";

/**
 * Warns of each webhook that accepts more than a tool that its payload can reach. The sender of such a payload is told
 * that it was accepted, and its run then fails.
 */
export function oversizedWebhooks(host: Host, maxBodyBytes: number): Diagnostic[] {
  const manifest = host.bound?.manifest;
  return enabledTriggers(host).filter(({ on }) => on.kind !== "schedule").flatMap((trigger) => {
    const accepted = Math.min(maxBodyBytes, trigger.maxPayloadBytes);
    return toolsFedBy(host.program, trigger).flatMap(({ ref }) => {
      const allowed = manifest!.value.bindings.get(ref)?.max_payload_bytes ?? Infinity;
      if (accepted <= allowed) return [];
      return {
        severity: "warning",
        code: "ToolHandlerPayloadTooLarge",
        message: `${nameOf(trigger.ref)} accepts ${accepted} bytes, and feeds ${nameOf(ref)}, which takes ${allowed}`,
        help: "lower the trigger's payload.max_bytes, or raise the binding's max_payload_bytes",
        place: manifest!.placeOf(["triggers", trigger.ref]),
      };
    });
  });
}

/** A tool that takes only numbers, dates and the like cannot be sent a large part of a payload. */
function toolsFedBy(program: Program, { target, arguments: args }: EnabledTrigger): Tool[] {
  if (!args.some((each) => "payload_path" in each)) return [];
  const isSmall = ({ type }: TypedField): boolean => ["int", "float", "boolean", "date", "enum"].includes(type.kind);
  return program.toolsReachableFrom(target).filter(({ takes }) => !program.types.fields(takes).every(isSmall));
}
