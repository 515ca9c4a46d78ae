import type { FanOut, Journal } from "./ports/journal.ts";

/**
 * Implements `Journal.fanOut` for a journal whose records are looked up by key. The first `startedBefore` branches
 * began in earlier attempts. They all run again even if one fails on replay, because the others may have had side
 * effects or be waiting for someone.
 */
export async function fanOutByKey<T>(
  journal: Journal,
  { count, concurrency, branch }: FanOut<T>,
  startedBefore = 0,
): Promise<PromiseSettledResult<T>[]> {
  const outcomes: PromiseSettledResult<T>[] = [];
  let next = 0;
  let halted = false;

  async function runUpTo(end: number, mayStart: () => boolean): Promise<void> {
    const lanes = Array.from({ length: Math.min(concurrency, end - next) }, async () => {
      while (next < end && mayStart()) {
        const index = next++;
        try {
          outcomes[index] = { status: "fulfilled", value: await branch(index, journal) };
        } catch (reason) {
          outcomes[index] = { status: "rejected", reason };
          halted = true;
        }
      }
    });
    await Promise.all(lanes);
  }

  await runUpTo(Math.min(startedBefore, count), () => true);
  await runUpTo(count, () => !halted);
  return outcomes;
}
