import type { Callable, Trigger } from "../../../core/air/model.ts";
import type { Program } from "../../../core/air/program.ts";
import { nameOf } from "../../../core/air/refs.ts";
import type { Manifest } from "../../../core/authority/manifest/manifest.ts";
import { nearest } from "../../../core/errors/nearest.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import type { Host } from "../../../core/runtime/ports/host.ts";

type TriggerSettings = NonNullable<ReturnType<Manifest["value"]["triggers"]["get"]>>;

/** A trigger that the manifest enables. Each of its limits is the lesser of the source's and the manifest's. */
export interface EnabledTrigger extends Trigger {
  program: Program;
  target: Callable;
  signature?: TriggerSettings["signature"];
  maxPayloadBytes: number;
}

export function enabledTriggers({ program, bound }: Host): EnabledTrigger[] {
  if (!bound) return [];
  const { manifest } = bound;
  const enabled = [...manifest.value.triggers].filter(([, settings]) => settings.enabled);
  return enabled.map(([ref, { source, signature, limits, payload }]) => {
    const trigger = program.find(ref);
    if (trigger?.kind !== "trigger") {
      const near = nearest(ref, program.all("trigger").map((each) => each.ref));
      throw new ToubaError("InvalidToolBindingManifest", `the manifest enables ${ref}, which the program lacks`, {
        help: near ? `did you mean ${near}?` : "remove it, or set enabled to false",
        place: manifest.placeOf(["triggers", ref], "key"),
      });
    }
    if (source && (source.kind === "schedule") !== (trigger.on.kind === "schedule")) {
      const message = `${nameOf(ref)} fires on a ${trigger.on.kind}, and the manifest was reviewed for another source`;
      throw new ToubaError("InvalidToolBindingManifest", message, {
        help: `if the change is meant, set source.kind to "${trigger.on.kind}"`,
        place: manifest.placeOf(["triggers", ref, "source", "kind"]),
      });
    }
    if (signature && trigger.on.kind === "schedule") {
      throw new ToubaError("InvalidToolBindingManifest", `${nameOf(ref)} fires on a schedule, which nobody signs`, {
        help: "remove its signature",
        place: manifest.placeOf(["triggers", ref, "signature"], "key"),
      });
    }
    const least = (limit: keyof Trigger["limits"]): number =>
      Math.min(trigger.limits[limit], limits?.[limit] ?? Infinity);
    return {
      ...trigger,
      limits: { max_runs_per_day: least("max_runs_per_day"), timeout_ms: least("timeout_ms") },
      program,
      signature,
      target: program.callable(trigger.target_ref),
      maxPayloadBytes: payload?.max_bytes ?? Infinity,
    };
  });
}
