/** Ways to compare one field of a manifest against its earlier self. What cannot be shown to be harmless is `wider`. */

import { asText } from "../../json/as_text.ts";
import { isLess, type LongInteger } from "../../json/long_integer.ts";
import type { JsonPath } from "../../json/path.ts";

export type Direction = "wider" | "narrower" | "neutral";

export interface Change {
  direction: Direction;
  /** The field, from the manifest's root. */
  path: JsonPath;
  /** Holds the manifests' own text, which is not yet safe to print. */
  text: string;
}

export type Rule<T> = (before: T, after: T) => Change[];

/** A rule for every field, so that a field without one does not compile. */
export type Rules<T> = { [Field in keyof T & string]: Rule<T[Field]> };

export function change(direction: Direction, text: string): Change[] {
  return [{ direction, path: [], text }];
}

export function under(key: string, changes: Change[]): Change[] {
  return changes.map((each) => ({ ...each, path: [key, ...each.path] }));
}

/** An object, where an absent one has no field set. */
export function fields<T extends object>(rules: NoInfer<Rules<T>>): Rule<T | undefined> {
  const known = new Map(Object.entries(rules as Record<string, Rule<unknown>>));
  return (...sides) => {
    const [before = {}, after = {}] = sides as Record<string, unknown>[];
    return [...new Set([...known.keys(), ...Object.keys(before), ...Object.keys(after)])].flatMap((key) =>
      under(key, (known.get(key) ?? anyChange(key, "wider"))(before[key], after[key]))
    );
  };
}

export function entries<T>(ruleFor: (key: string) => Rule<T | undefined>): Rule<Map<string, T> | undefined> {
  return (before, after) =>
    [...new Set([...after?.keys() ?? [], ...before?.keys() ?? []])].flatMap((key) =>
      under(key, ruleFor(key)(before?.get(key), after?.get(key)))
    );
}

/** For values with no order among them. */
export function anyChange(noun: string, direction: Direction): Rule<unknown> {
  return (...sides) => {
    const [before, after] = sides.map(format);
    return before === after ? [] : change(direction, `changes ${noun} from ${before} to ${after}`);
  };
}

/** A switch that allows more when it is `wide`. */
export function toggle(wide: boolean, whenOn: string, whenOff: string): Rule<boolean | undefined> {
  return (before = false, after = false) =>
    before === after ? [] : change(after === wide ? "wider" : "narrower", after ? whenOn : whenOff);
}

/** An upper or a lower bound, where an absent one bounds nothing. */
export function bound(side: "upper" | "lower", noun: string): Rule<number | LongInteger | undefined> {
  return (before, after) => {
    const [was, is] = [format(before), format(after)];
    if (was === is) return [];
    if (after === undefined) return change("wider", `no longer sets ${noun}, which was ${was}`);
    if (before === undefined) return change("narrower", `sets ${noun} to ${is}`);
    const wideningMove = side === "upper" ? "raises" : "lowers";
    const move = isLess(before, after) ? "raises" : "lowers";
    return change(move === wideningMove ? "wider" : "narrower", `${move} ${noun} from ${was} to ${is}`);
  };
}

export interface ListWording<T> {
  added(item: T): string;
  removed(item: T): string;
  /** Whether one item allows all that another does. By default only itself does. */
  covers?(outer: T, inner: T): boolean;
}

/** A list of what is allowed, where an absent one allows nothing. */
export function allowances<T>({ added, removed, covers }: ListWording<T>): Rule<T[] | undefined> {
  const beyond = (items: T[], others: T[]): T[] =>
    [...new Set(items).difference(new Set(others))].filter((item) =>
      !covers || !others.some((other) => covers(other, item))
    );
  return (before = [], after = []) => [
    ...beyond(after, before).flatMap((item) => change("wider", added(item))),
    ...beyond(before, after).flatMap((item) => change("narrower", removed(item))),
  ];
}

/** A list of what is allowed, where an absent one allows `anything`. */
export function allowList<T>(list: string, anything: string, wording: ListWording<T>): Rule<T[] | undefined> {
  return (before, after) => {
    if (before && !after) return change("wider", `drops ${list}, which leaves ${anything}`);
    if (after && !before) return change("narrower", `limits ${list} to ${after.map(asText).join(", ") || "nothing"}`);
    return allowances(wording)(before, after);
  };
}

/** A list of what is demanded, so that losing an item allows more. */
export function demands<T>({ added, removed }: ListWording<T>): Rule<T[] | undefined> {
  return (before, after) => allowances({ added: removed, removed: added })(after, before);
}

function format(value: unknown): string {
  return JSON.stringify(value, (_key, each) => each instanceof Map ? [...each] : each) ?? "nothing";
}
