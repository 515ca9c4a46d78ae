import type { Place } from "../errors/diagnostic.ts";
import { ToubaError } from "../errors/touba_error.ts";
import { MAX_SETTINGS_VALUES } from "../limits.ts";
import { countValues } from "./count_values.ts";
import { offsetOf } from "./offset_of.ts";
import type { JsonPath } from "./path.ts";
import { type Container, type JsonSource, type JsonVisitor, placeAt, walkJson } from "./walk.ts";

/** A parsed JSON file that still knows where each value was written. */
export interface JsonDocument<T = unknown> {
  file: string;
  value: T;
  /** Where the value at `path` (or its key) is, or else the nearest thing around it. */
  placeOf(path: JsonPath, part?: "key" | "value"): Place;
  isSecret?: boolean;
  isLong?: boolean;
  /** Visits the document's text without building its value. Only `deferJsonc` sets it, and only on a long document. */
  walk?(visitor: JsonVisitor): void;
}

/**
 * Texts up to this length are parsed at once. A parsed value takes up to twenty times the memory of its text, which is
 * still small at this length.
 */
const SHORT_LENGTH = 256 * 1024;

/**
 * Reads JSON as people write it: with comments, trailing commas, a BOM or CRLF. An error says where the problem is but
 * never quotes the text, which may hold a secret.
 */
export function parseJsonc(text: string, source: JsonSource): JsonDocument {
  const { file, code, maxValues = MAX_SETTINGS_VALUES } = source;
  if (text.length > maxValues && countValues(text) > maxValues) {
    throw new ToubaError(code, `${file} holds more than ${maxValues.toLocaleString("en")} values`, {
      help: "make it smaller, or check that this is the right file",
      place: { file },
    });
  }
  return { ...deferJsonc(text, source), walk: undefined };
}

/**
 * As `parseJsonc`, with no limit on values, for a reader that knows the type to expect. A long text is parsed only when
 * its `value` is first read, so that `walk` can refuse it before that memory is spent.
 */
export function deferJsonc(written: string, source: JsonSource): JsonDocument {
  const text = written.replace(/^\ufeff/, "");
  const { file, isSecret } = source;
  const isLong = text.length > SHORT_LENGTH;
  let value = isLong ? undefined : build(text, source);
  const places = new Map<string, Place>();
  return {
    file,
    isSecret,
    isLong,
    get value(): unknown {
      return value === undefined ? value = build(text, source) : value;
    },
    placeOf(path, part = "value"): Place {
      const id = JSON.stringify([part, path]);
      return { ...places.getOrInsertComputed(id, () => placeAt(file, text, offsetOf(text, source, path, part))) };
    },
    walk: isLong ? (visitor) => walkJson(text, source, visitor) : undefined,
  };
}

/** Wraps a value that was not parsed from a text. Its errors name `file` and have no line or column. */
export function documentOf(file: string, value: unknown): JsonDocument {
  return { file, value, placeOf: () => ({ file }) };
}

function build(text: string, source: JsonSource): unknown {
  const root: unknown[] = [];
  const open: Container[] = [root];
  let key = "";

  function add(value: unknown): void {
    const parent = open.at(-1)!;
    if (Array.isArray(parent)) parent.push(value);
    else if (key !== "__proto__") parent[key] = value;
    else Object.defineProperty(parent, key, { value, enumerable: true, writable: true, configurable: true });
  }

  walkJson(text, source, {
    open(container): void {
      add(container);
      open.push(container);
    },
    close: () => void open.pop(),
    literal: add,
    key(name, offset): void {
      key = name;
      if (!Object.hasOwn(open.at(-1)!, name)) return;
      throw new ToubaError(source.code, `${source.file} has the same key twice in one object`, {
        help: "keep one of the two",
        place: placeAt(source.file, text, offset),
      });
    },
  });
  return root[0];
}
