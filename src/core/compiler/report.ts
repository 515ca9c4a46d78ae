import type { Code } from "../errors/codes.ts";
import type { Diagnostic } from "../errors/diagnostic.ts";
import { nearest } from "../errors/nearest.ts";
import { MAX_DOCUMENT_BYTES } from "../limits.ts";
import type { SymbolIndex } from "./symbol_index.ts";

export interface SourceText {
  /** What diagnostics call the file. It never reaches the AIR. */
  file: string;
  text: string;
}

export interface SplitSource {
  file: string;
  lines: string[];
}

/** A stretch of one line. Lines and columns count from 1. */
export interface Span {
  source: SplitSource;
  line: number;
  column: number;
  length: number;
}

/** A diagnostic that has no place yet. */
export type Fault = [code: Code, message: string, help: string];

const MAX_DIAGNOSTICS = 1000;

/**
 * The most names that are compared for suggestions. Each suggestion reads every name in scope, so many errors in a
 * large program would otherwise take quadratic time.
 */
const MAX_COMPARISONS = 200_000;

class Abandoned extends Error {}

/** Collects the diagnostics of one compilation, and enforces the limits that keep it short on any input. */
export class Report {
  readonly #diagnostics: Diagnostic[] = [];
  #errors = 0;
  #warnings = 0;
  #comparisons = 0;
  #airBytes = 0;

  /** `index` is there only when an editor asks about names. */
  private constructor(readonly index: SymbolIndex | undefined) {}

  /** Runs `work`, and keeps its result only if it reported no error. Faults are sorted by place within each file. */
  static collect<T>(
    work: (report: Report) => T,
    index?: SymbolIndex,
  ): { result: T | undefined; diagnostics: Diagnostic[] } {
    const report = new Report(index);
    let result: T | undefined;
    try {
      result = work(report);
    } catch (thrown) {
      if (!(thrown instanceof Abandoned)) throw thrown;
    }
    const files = Map.groupBy(report.#diagnostics, ({ place }) => place!.file);
    const diagnostics = [...files.values()].flatMap((faults) =>
      faults.sort((a, b) => a.place!.line! - b.place!.line! || a.place!.column! - b.place!.column!)
    );
    return { result: report.hasErrors ? undefined : result, diagnostics };
  }

  get hasErrors(): boolean {
    return this.#errors > 0;
  }

  error(span: Span, ...fault: Fault): void {
    if (++this.#errors > MAX_DIAGNOSTICS) {
      const message = `checking stopped here, after ${MAX_DIAGNOSTICS} errors`;
      this.abandon(span, "TooManyErrors", message, "fix the errors shown, then check again");
    }
    this.#add("error", span, fault);
  }

  warn(span: Span, ...fault: Fault): void {
    if (++this.#warnings <= MAX_DIAGNOSTICS) this.#add("warning", span, fault);
  }

  /** Reports a fault after which nothing more is checked. */
  abandon(span: Span, ...fault: Fault): never {
    this.#errors++;
    this.#add("error", span, fault);
    throw new Abandoned();
  }

  /** Adds to the size of the AIR being built. Constants and defaults are inlined, so a short source can grow a lot. */
  charge(span: Span, bytes: number): void {
    this.#airBytes += bytes;
    if (this.#airBytes <= MAX_DOCUMENT_BYTES) return;
    const message = `the compiled program would pass the limit of ${MAX_DOCUMENT_BYTES / 2 ** 20} MiB`;
    this.abandon(span, "ProgramTooLarge", message, "split the program, or pass large data as an input");
  }

  /** "did you mean X?" when a candidate is close to `word`. */
  suggest(word: string, candidates: Iterable<string>): string | undefined {
    // Any single letter is one edit away from any other, so a suggestion for it would be noise.
    if (word.length < 2 || this.#comparisons > MAX_COMPARISONS) return undefined;
    const all = [...candidates];
    this.index?.offer(word, all);
    this.#comparisons += all.length;
    const near = nearest(word, all);
    return near === undefined || near === word ? undefined : `did you mean ${near}?`;
  }

  #add(severity: Diagnostic["severity"], { source, line, column, length }: Span, [code, message, help]: Fault): void {
    const excerpt = { text: source.lines[line - 1] ?? "", length };
    this.#diagnostics.push({ severity, code, message, help, place: { file: source.file, line, column }, excerpt });
  }
}

/** From the start of `first` to the end of `last`, as far as they share a line. */
export function spanning({ source, line, column, length }: Span, last: Span): Span {
  return { source, line, column, length: last.line === line ? last.column + last.length - column : length };
}
