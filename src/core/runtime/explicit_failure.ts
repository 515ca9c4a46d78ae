import type { Fields, Routine } from "../air/model.ts";
import { nameOf } from "../air/refs.ts";
import { ToubaError } from "../errors/touba_error.ts";

/** What the statement `fail` throws. The program's own code is a fact, since Touba's codes are a closed set. */
export function explicitFailure(routine: Routine, failure_code: string, message: string): ToubaError {
  return new ToubaError("ExplicitFailure", `${nameOf(routine.ref)} failed with ${failure_code}: ${message}`, {
    help: "fix what the program reports, or catch it with on failure business",
    facts: { failure_code },
  });
}

/**
 * Converts a caught error to the built-in record `Failure`. If a `fail` statement or a handler gave its own code and
 * message, those are used instead of Touba's.
 */
export function failureRecord({ code, message, facts }: ToubaError): Fields {
  const own = facts.failure_code ?? facts.handler_error_code;
  if (own === undefined) return { code, message };
  // The journal keeps only the combined message, in which the original text follows the original code.
  const start = message.indexOf(` ${own}: `);
  return { code: String(own), message: start === -1 ? message : message.slice(start + ` ${own}: `.length) };
}
