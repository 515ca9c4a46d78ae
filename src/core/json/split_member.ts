import { isObject } from "./is_object.ts";
import { documentOf, type JsonDocument } from "./jsonc.ts";
import type { JsonVisitor } from "./walk.ts";

/**
 * The most keys kept in an envelope. No envelope has this many, so one with more is still rejected for an unknown key.
 */
const MAX_KEYS = 20;

/**
 * Splits a document from `deferJsonc` that wraps its data in a small object. `envelope` is that object with its nested
 * lists and objects left empty, so that it is cheap to validate. `member` is the value under `key`, not yet parsed.
 */
export function splitMember(document: JsonDocument, key: string): { envelope: JsonDocument; member: JsonDocument } {
  const { file, placeOf, walk } = document;
  const read = (): unknown => isObject(document.value) ? document.value[key] : undefined;
  if (!walk) return { envelope: document, member: documentOf(key, read()) };

  let root: unknown;
  let count = 0;
  const keep = (value: unknown, depth: number, name: string): void => {
    if (depth === 0) root = value;
    else if (depth === 1 && isObject(root) && count++ < MAX_KEYS) {
      Object.defineProperty(root, name, { value, enumerable: true, configurable: true });
    }
  };
  walk(located((depth, name) => ({
    open: (container) => keep(container, depth, name),
    literal: (value) => keep(value, depth, name),
  })));
  const member: JsonDocument = {
    file: key,
    placeOf: () => ({ file: key }),
    get value(): unknown {
      return read();
    },
    walk: (visitor) => walk(located((depth, name) => depth > 0 && name === key ? visitor : {})),
  };
  return { envelope: { file, placeOf, value: root }, member };
}

/** Passes each part to the visitor that `choose` gives for its depth and for the root's key that it lies under. */
function located(choose: (depth: number, name: string) => Partial<JsonVisitor>): JsonVisitor {
  let depth = 0;
  let name = "";
  return {
    open: (container, offset) => choose(depth++, name).open?.(container, offset),
    close: () => choose(--depth, name).close?.(),
    literal: (value, offset) => choose(depth, name).literal?.(value, offset),
    key(key, offset): void {
      if (depth === 1) name = key;
      else choose(depth, name).key?.(key, offset);
    },
  };
}
