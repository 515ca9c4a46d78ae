import type { Node, Value } from "../../air/model.ts";
import { placeOf } from "../../air/refs.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { MAX_NESTING, MAX_VALUE_ITEMS, MAX_VALUE_TEXT } from "../../limits.ts";

/** Values never change, so a container is weighed once however often it is shared. */
const weights = new WeakMap<object, Weight>();

/** A smaller container is quicker to weigh again than to remember. */
const WORTH_REMEMBERING = 16;

/**
 * The total size of a list or a record, counting a shared part each time it appears, as JSON would. It is updated as
 * the value is built, so that an oversized value is refused before its memory is allocated.
 */
export class Weight {
  #text = 0;
  #items = 0;
  #depth = 1;

  /** `node` is the expression that builds the value. `level` is its nesting depth, whose limit also stops a cycle. */
  constructor(private readonly node: Node, private readonly level = 0) {
    if (level >= MAX_NESTING) throw tooDeep(node);
  }

  get items(): number {
    return this.#items;
  }

  add(item: Value, key = ""): void {
    this.#items++;
    this.#text += key.length;
    if (typeof item === "string") this.#text += item.length;
    else if (typeof item === "object" && item !== null) {
      const inner = weigh(item, this.node, this.level + 1);
      this.#text += inner.#text;
      this.#items += inner.#items;
      this.#depth = Math.max(this.#depth, inner.#depth + 1);
      if (this.level + this.#depth > MAX_NESTING) throw tooDeep(this.node);
    }
    checkTextLength(this.#text, this.node);
    checkItemCount(this.#items, this.node);
  }
}

/** Returns `value`, or throws if it is over the size limits for a value. */
export function capped(value: Value, node: Node): Value {
  if (typeof value === "string") checkTextLength(value.length, node);
  else if (typeof value === "object" && value !== null) weigh(value, node);
  return value;
}

export function checkTextLength(length: number, node: Node): void {
  if (length > MAX_VALUE_TEXT) throw tooLarge(`${MAX_VALUE_TEXT / 2 ** 20} MiB of text`, node);
}

export function checkItemCount(count: number, node: Node): void {
  if (count > MAX_VALUE_ITEMS) throw tooLarge(`${MAX_VALUE_ITEMS.toLocaleString("en")} items`, node);
}

export function weigh(container: Value & object, node: Node, level = 0): Weight {
  const known = weights.get(container);
  if (known) return known;
  const weight = new Weight(node, level);
  if (Array.isArray(container)) container.forEach((item) => weight.add(item));
  else for (const key in container) weight.add(container[key]!, key);
  if (weight.items >= WORTH_REMEMBERING) weights.set(container, weight);
  return weight;
}

function tooLarge(limit: string, node: Node): ToubaError {
  return new ToubaError("ValueTooLarge", `this value would hold more than ${limit}`, {
    help: "work on the data in smaller pieces, or leave it in a tool and pass a reference",
    place: placeOf(node),
  });
}

function tooDeep(node: Node): ToubaError {
  return new ToubaError("NestingTooDeep", `this value would be nested more than ${MAX_NESTING} levels deep`, {
    help: "keep the data in a list instead of nesting it",
    place: placeOf(node),
  });
}
