import { ToubaError } from "../errors/touba_error.ts";
import { isSpentBudget } from "./budget.ts";
import type { Frame } from "./frame.ts";

/**
 * Runs `work` in `frame`, and returns its error as a value if the program may recover from it. If a side effect may
 * have happened during `work`, the error is thrown instead, because a fallback would not know what state it starts
 * from.
 */
export async function attempt<T>(frame: Frame, work: () => Promise<T>): Promise<{ value: T } | { error: ToubaError }> {
  const effectsBefore = frame.effects;
  try {
    return { value: await work() };
  } catch (thrown) {
    if (isCatchable(thrown) && frame.effects === effectsBefore) return { error: thrown };
    throw thrown;
  }
}

/** A step that failed can be caught. A pause, a spent budget and a fault of Touba or its machine cannot. */
export function isCatchable(thrown: unknown): thrown is ToubaError {
  if (!(thrown instanceof ToubaError) || isSpentBudget(thrown)) return false;
  return thrown.code !== "JournalUnavailable" && thrown.code !== "InvalidAir" && !("machine_fault" in thrown.facts);
}
