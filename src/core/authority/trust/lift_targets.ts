import { isOptional } from "../../air/value_reader.ts";
import { isObject } from "../../json/is_object.ts";
import type { Condition } from "../manifest/rule_schema.ts";
import { anyHolds, type PayloadOptions } from "../rules/payload_constraints.ts";
import { stepsOf } from "../rules/payload_paths.ts";
import { fieldLabel, type Label } from "./labels.ts";
import type { Exposure } from "./untrusted_data.ts";

/**
 * Removes from an exposure the targets that `trust.allow` exempts. A matching condition exempts only the paths that it
 * names: one on `to` does not exempt `cc`, and one on `mail.to` does not exempt the other fields of `mail`.
 */
export function liftTargets(
  exposure: Exposure,
  allow: Condition[] | undefined,
  { args, label }: { args: unknown; label: Label },
  reading: PayloadOptions,
): Exposure | undefined {
  const holding = allow?.filter((condition) => anyHolds([condition], args, reading)) ?? [];
  if (holding.length === 0) return exposure;

  /** `target` and each of `named` are the steps that remain, from `value` down. */
  function isLifted(value: unknown, label: Label, target: string[], named: string[][]): boolean {
    if (label === undefined || value === null || named.some((steps) => steps.length === 0)) return true;
    const within = (part: unknown, step: string): boolean => {
      const skip = (steps: string[]): string[] => steps[0] === step ? steps.slice(1) : steps;
      return isLifted(part, label, skip(target), named.map(skip));
    };
    if (Array.isArray(value)) return value.every((item) => within(item, "*"));
    if (!isObject(value)) return false;
    if (!reading.isPlainJson && isOptional(value)) {
      return target[0] !== "present" && (!value.present || within(value.value, "value"));
    }
    if (target.length === 0 && named.length === 0) return false;
    return Object.entries(value).every(([key, part]) => {
      // A key may itself hold dots.
      const parts = key.split(".");
      const below = (steps: string[]): string[][] =>
        parts.every((step, index) => steps[index] === step) ? [steps.slice(parts.length)] : [];
      const [rest] = target.length === 0 ? [target] : below(target);
      return rest === undefined || isLifted(part, fieldLabel(label, key), rest, named.flatMap(below));
    });
  }

  const named = holding.flatMap((condition) => [...condition.keys()]).map(stepsOf);
  // A target may be an argument's name, chosen by the caller, so it must stay out of the cache in `stepsOf`.
  const stepsTo = (target: string): string[] =>
    Object.hasOwn(args as object, target) ? target.split(".") : stepsOf(target);
  const targets = exposure.targets.filter((target) => !isLifted(args, label, stepsTo(target), named));
  return targets.length === 0 ? undefined : { ...exposure, targets };
}
