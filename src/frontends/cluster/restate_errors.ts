import { CancelledError, RetryableError, TerminalError } from "@restatedev/restate-sdk/fetch";
import type { Code } from "../../core/errors/codes.ts";
import { familyOf } from "../../core/errors/codes.ts";
import type { Failure } from "../../core/runtime/failure.ts";

const CONFLICTS: Code[] = ["RunNotWaiting", "RunAirMismatch"];

/** Ends this attempt and not the run: Restate tries again at once, on whichever worker it reaches. */
export function handOver(): Error {
  return new RetryableError("this worker has given the run up", { retryAfter: 50 });
}

/**
 * For a fault of this worker that another worker, or a later attempt, may not have. Restate shows it beside the run.
 */
export function retryLater({ code, message, help }: Pick<Failure, "code" | "message" | "help">): Error {
  return new RetryableError(`${code}: ${message} (${help})`);
}

/** A refusal as Restate's caller receives it. */
export function refusal({ code, message, help }: Failure): Error {
  const errorCode = CONFLICTS.includes(code) ? 409 : familyOf(code) === "authority" ? 403 : 400;
  return new TerminalError(`${code}: ${message}`, { errorCode, metadata: { code, help } });
}

/** Whether this was the first answer. A durable promise takes no second one. */
export async function wasFirst(resolving: Promise<void>): Promise<boolean> {
  try {
    await resolving;
    return true;
  } catch (thrown) {
    if (thrown instanceof TerminalError && !(thrown instanceof CancelledError)) return false;
    throw thrown;
  }
}
