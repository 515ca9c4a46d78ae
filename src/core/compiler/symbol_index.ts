import type { TypeRef } from "../air/model.ts";
import type { Span } from "./report.ts";

/** A name as it is written at one place. */
export type Name = Span & { text: string };

/** What a compilation learns about each name, for the language server. A symbol is identified by its definition. */
export class SymbolIndex {
  /** Maps each name to its definition. A definition maps to itself. */
  readonly definitions = new Map<Name, Name>();
  /** The type of each parameter, field and local, by its definition. */
  readonly types = new Map<Name, TypeRef>();
  /** The words that would be valid in place of `probe`, which are the completions. */
  readonly candidates = new Set<string>();

  /** `probe` is a made-up word that an editor has put at the cursor, to learn what belongs there. */
  constructor(private readonly probe?: string) {}

  define(name: Name, type?: TypeRef): void {
    this.definitions.set(name, name);
    if (type !== undefined) this.types.set(name, type);
  }

  refer(use: Name, definition: Name | undefined): void {
    if (definition) this.definitions.set(use, definition);
  }

  /** Makes two definitions one symbol, where the language pairs values by their names. */
  merge(kept: Name, other: Name): void {
    for (const [use, definition] of this.definitions) if (definition === other) this.definitions.set(use, kept);
  }

  offer(word: string, candidates: Iterable<string>): void {
    if (word === this.probe) { for (const candidate of candidates) this.candidates.add(candidate); }
  }
}
