import type { Frame } from "./frame.ts";
import { Halt } from "./halt.ts";
import { answerKey } from "./journal_keys.ts";
import type { PendingWait } from "./questions.ts";
import type { Run } from "./run.ts";
import { END_OF_TIME } from "./time.ts";
import type { Site } from "./trace.ts";

/** Runs the statement `wait`. Its end time is recorded when it is first reached, so a restart does not extend it. */
export async function wait(run: Run, { journal }: Frame, site: Site, ms: number): Promise<void> {
  const { time, trace } = run;
  const id = answerKey("wait", site.key);
  const end = await journal.once(site.key, () => ({ until: Math.min(time.now() + ms, END_OF_TIME) }));
  const pending: PendingWait = { kind: "wait", id, until: new Date(end.until).toISOString() };
  trace.emit("wait_started", site, { wait_id: id, until: pending.until });

  if (!journal.isRecorded(id) && end.until - time.now() > time.maxInlineWaitMs) {
    run.unanswered.push(pending);
    throw Halt.pauseFor(pending);
  }
  // The end of the wait is recorded, so that a replay does not wait again if the clock has been set back.
  await journal.once(id, async () => {
    await run.clock.whileStopped(() => sleepUntil(run, end.until));
    return "elapsed";
  });
  trace.emit("wait_ended", site, { wait_id: id });
}

/** Sleeps in this process, without pausing the run. Throws if the run is ended meanwhile. */
export async function sleepUntil({ time, clock }: Run, instant: number): Promise<void> {
  const ms = instant - time.now();
  if (ms > 0) await time.sleep(ms, clock.signal);
}
