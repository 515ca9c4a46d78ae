import type { Tool, Value } from "../../../core/air/model.ts";
import type { Declarations } from "./declarations.ts";

/** How Touba writes code for handlers in one language. */
export interface Language {
  /** Matches the path of a handler that Touba could have written. */
  handlerFile: RegExp;
  /** The name of a handler's file. `rank` counts from 2 among tools whose names give the same stem. */
  handlerName(stem: string, rank: number | undefined): string;
  /** What a binding says to start the handler at `path`. */
  launch(path: string): { command: string; args: string[] };
  /** The name of the generated file of types. */
  typesName: string;
  /** An empty file that makes a folder importable, if the language has one. */
  packageMarker?: string;
  typesText(declarations: Declarations): string;
  handlerText(stub: Stub): string;
  testText(stub: Stub, example: Example): string;
}

export interface Stub {
  tool: Tool;
  /** From the project's folder, with forward slashes. */
  path: string;
  /** The declarations in the file of types, or only this tool's if the stub has no such file to import. */
  declarations: Declarations;
  typesPath: string | undefined;
  /** A finished handler answers with this text, in which `{request}` stands for its request. */
  template?: string;
}

/** One call, for a handler's test. */
export interface Example {
  arguments: Value;
  secrets: Record<string, string>;
  result: Value;
}

export const TYPES_STEM = "touba_tools";
export const GENERATED_NOTICE = "Generated from the program by `touba prepare --mode write`. Edits are overwritten.";

/** A value as source, an item to a line, with `atom` writing each key and scalar. */
export function formatLiteral(
  value: unknown,
  style: { unit: string; key(name: string): string; atom(value: unknown): string },
  indent: string,
): string {
  if (typeof value !== "object" || value === null) return style.atom(value);
  const inner = indent + style.unit;
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const lines = Object.entries(value).map(([name, item]) =>
    `${inner}${Array.isArray(value) ? "" : `${style.key(name)}: `}${formatLiteral(item, style, inner)},\n`
  );
  return lines.length === 0 ? `${open}${close}` : `${open}\n${lines.join("")}${indent}${close}`;
}

export function formatWords(words: string[]): string {
  return `[${words.map((word) => JSON.stringify(word)).join(", ")}]`;
}
