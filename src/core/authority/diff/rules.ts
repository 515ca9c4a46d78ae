/**
 * Rules that compare one field of a manifest with its old value. A change counts as `wider` unless it is known to be
 * harmless.
 */

import { asText } from "../../json/as_text.ts";
import { isLess, type LongInteger } from "../../json/long_integer.ts";
import type { JsonPath } from "../../json/path.ts";

export type Direction = "wider" | "narrower" | "neutral";

export interface Change {
  direction: Direction;
  /** The field, from the manifest's root. */
  path: JsonPath;
  /** A description that quotes the manifests, so it must be escaped before it is printed. */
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

/** Compares two objects field by field. An absent object counts as an empty one. */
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

/** Reports any change in the given direction. It is for values that cannot be ordered. */
export function anyChange(noun: string, direction: Direction): Rule<unknown> {
  return (...sides) => {
    const [before, after] = sides.map(format);
    return before === after ? [] : change(direction, `changes ${noun} from ${before} to ${after}`);
  };
}

/** Compares a switch. `wide` is the position in which it allows more. */
export function toggle(wide: boolean, whenOn: string, whenOff: string): Rule<boolean | undefined> {
  return (before = false, after = false) =>
    before === after ? [] : change(after === wide ? "wider" : "narrower", after ? whenOn : whenOff);
}

/** Compares an upper or a lower bound. An absent bound means no limit. */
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
  /** Whether `outer` allows everything that `inner` does. By default an item covers only itself. */
  covers?(outer: T, inner: T): boolean;
}

/** Compares lists of what is allowed. An absent list allows nothing. */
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

/** Compares lists of what is allowed. An absent list allows everything, which `anything` puts into words. */
export function allowList<T>(list: string, anything: string, wording: ListWording<T>): Rule<T[] | undefined> {
  return (before, after) => {
    if (before && !after) return change("wider", `drops ${list}, which leaves ${anything}`);
    if (after && !before) return change("narrower", `limits ${list} to ${after.map(asText).join(", ") || "nothing"}`);
    return allowances(wording)(before, after);
  };
}

/** Compares lists of requirements, where removing an item allows more. */
export function demands<T>({ added, removed }: ListWording<T>): Rule<T[] | undefined> {
  return (before, after) => allowances({ added: removed, removed: added })(after, before);
}

function format(value: unknown): string {
  return JSON.stringify(value, (_key, each) => each instanceof Map ? [...each] : each) ?? "nothing";
}
