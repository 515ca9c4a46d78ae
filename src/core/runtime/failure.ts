import type { Code } from "../errors/codes.ts";
import type { Place } from "../errors/diagnostic.ts";
import { type Facts, ToubaError } from "../errors/touba_error.ts";

/** A `ToubaError` as a journal keeps it. */
export interface Failure {
  code: Code;
  message: string;
  help: string;
  place?: Place;
  facts: Facts;
}

export function toFailure({ code, message, help, place, facts }: ToubaError): Failure {
  return { code, message, help, ...(place && { place }), facts };
}

export function fromFailure(failure: Failure): ToubaError {
  return new ToubaError(failure.code, failure.message, failure);
}

/** Catches a `ToubaError` and returns it as a value that a journal can record. Any other error is rethrown. */
export async function orFailure<T>(work: () => T | Promise<T>): Promise<T | { failure: Failure }> {
  try {
    return await work();
  } catch (thrown) {
    if (thrown instanceof ToubaError) return { failure: toFailure(thrown) };
    throw thrown;
  }
}
