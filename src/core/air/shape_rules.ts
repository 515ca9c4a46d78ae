import type { JsonPath } from "../json/path.ts";
import { describeUnknown } from "../json/unknown_key.ts";
import { MAX_AIR_NESTING } from "../limits.ts";
import { isPlainObject } from "./is_plain_object.ts";
import type { Program } from "./program.ts";

/**
 * Rules for the shape of an AIR. Unlike the schemas of the files that people write, they copy nothing, stop at the
 * first fault and survive a cycle, which suits a generated file of many megabytes or an object from a library caller.
 */
export type ShapeRule = (value: unknown, walk: Walk) => void;

/** A check that can run only once every declaration is known to be well-formed. It returns the problem, if any. */
type Link = (program: Program) => string | undefined;

/** One pass over a document. It tracks the path of the value being checked, for error messages. */
export class Walk {
  readonly #path: (string | number)[] = [];
  readonly #links: { path: JsonPath; link: Link }[] = [];

  constructor(private readonly fault: (path: JsonPath, problem: string) => Error) {}

  enter(step: string | number, value: unknown, rule: ShapeRule): void {
    if (this.#path.length >= MAX_AIR_NESTING) throw this.fault(this.#path.slice(0, 2), "is nested too deeply");
    this.#path.push(step);
    rule(value, this);
    this.#path.pop();
  }

  refuse(problem: string): never {
    throw this.fault(this.#path, problem);
  }

  later(link: Link): void {
    this.#links.push({ path: [...this.#path], link });
  }

  checkLinks(program: Program): void {
    for (const { path, link } of this.#links) {
      const problem = link(program);
      if (problem) throw this.fault(path, problem);
    }
  }
}

export function satisfying(test: (value: unknown) => boolean, what: string): ShapeRule {
  return (value, walk) => test(value) || walk.refuse(`must be ${what}`);
}

export function matching(pattern: RegExp, what: string): ShapeRule {
  return satisfying((value) => typeof value === "string" && pattern.test(value), what);
}

export function wordOf(words: readonly unknown[]): ShapeRule {
  return satisfying((value) => words.includes(value), `one of ${words.join(", ")}`);
}

export function atLeast(least: number): ShapeRule {
  return satisfying(
    (value) => Number.isSafeInteger(value) && Number(value) >= least,
    `a whole number from ${least} up`,
  );
}

export function orNull(rule: ShapeRule): ShapeRule {
  return (value, walk) => value === null || rule(value, walk);
}

export function orAbsent(rule: ShapeRule): ShapeRule {
  return (value, walk) => value === undefined || rule(value, walk);
}

/** `rule`, and then a check on the value that it has let through. */
export function refined<T>(rule: ShapeRule, check: (value: T, walk: Walk) => void): ShapeRule {
  return (value, walk) => {
    rule(value, walk);
    check(value as T, walk);
  };
}

export function linked<T>(rule: ShapeRule, link: (value: T, program: Program) => string | undefined): ShapeRule {
  return refined<T>(rule, (value, walk) => walk.later((program) => link(value, program)));
}

export function many(rule: ShapeRule): ShapeRule {
  return (value, walk) => {
    if (!Array.isArray(value)) return walk.refuse("must be a list");
    for (let index = 0; index < value.length; index++) walk.enter(index, value[index], rule);
  };
}

/** A list in which no two items are the same, or have the same value under `key`. */
export function distinct(rule: ShapeRule, key?: string): ShapeRule {
  return refined<Record<string, unknown>[]>(many(rule), (items, walk) => {
    const seen = new Set<unknown>();
    items.forEach((item, index) => {
      if (seen.add(key ? item[key] : item).size > index) return;
      walk.enter(index, item, () => walk.refuse(`repeats an earlier ${key ?? "item"}`));
    });
  });
}

/** An object with these keys and no other. */
export function exactly(rules: Record<string, ShapeRule>): ShapeRule {
  const entries = Object.entries(rules);
  return (value, walk) => {
    if (!isPlainObject(value)) return walk.refuse("must be an object");
    for (const [key, rule] of entries) walk.enter(key, value[key], rule);
    for (const key in value) if (!Object.hasOwn(rules, key)) walk.refuse(`has ${describeUnknown("key", key)}`);
  };
}

/** An object that follows the rule of its `kind`. */
export function byKind(rules: Record<string, ShapeRule>): ShapeRule {
  const knownKind = wordOf(Object.keys(rules));
  return (value, walk) => {
    if (!isPlainObject(value)) return walk.refuse("must be an object");
    walk.enter("kind", value.kind, knownKind);
    rules[value.kind as string]!(value, walk);
  };
}
