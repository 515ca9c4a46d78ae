import { type Code, familyOf } from "./codes.ts";
import type { Diagnostic, Place } from "./diagnostic.ts";
import type { FailureFamily } from "./family.ts";

/** References, handles, codes and sizes that a trace may carry. Never a business value. */
export type Facts = Record<string, string | number | boolean>;

export interface ErrorDetails {
  /** The next step for whoever reads the error. */
  help: string;
  place?: Place;
  excerpt?: Diagnostic["excerpt"];
  facts?: Facts;
  /** Further faults found in the same pass. */
  others?: Diagnostic[];
}

/** Every failure that Touba reports on purpose. `code` is stable across releases; the wording is not. */
export class ToubaError extends Error {
  override readonly name = "ToubaError";
  readonly code: Code;
  readonly help: string;
  readonly facts: Facts;
  /** This fault first, then the others found with it. */
  readonly diagnostics: Diagnostic[];

  constructor(code: Code, message: string, { help, place, excerpt, facts = {}, others = [] }: ErrorDetails) {
    super(message);
    this.code = code;
    this.help = help;
    this.facts = facts;
    this.diagnostics = [{ severity: "error", code, message, help, place, excerpt }, ...others];
  }

  /** One error that carries every fault of a pass, under the code of the first. */
  static of(first: Diagnostic, others: Diagnostic[] = []): ToubaError {
    return new ToubaError(first.code, first.message, { ...first, others });
  }

  get family(): FailureFamily {
    return familyOf(this.code);
  }

  get place(): Place | undefined {
    return this.diagnostics[0]!.place;
  }

  /** Sets the error's position as it propagates. The first position set is kept, since it is the most precise. */
  at(place: Place | undefined): this {
    this.diagnostics[0]!.place ??= place;
    return this;
  }
}
