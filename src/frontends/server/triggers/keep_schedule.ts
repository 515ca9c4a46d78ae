import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import type { Log } from "../../../host/log.ts";
import type { Intake } from "../../../host/scheduler/intake.ts";
import type { EnabledTrigger } from "./enabled_triggers.ts";
import { fire } from "./fire.ts";
import type { Schedule } from "./parse_schedule.ts";

/** Sleeps are short, because a timer does not notice when the clock is set or the machine is suspended. */
const MAX_SLEEP_MS = 30_000;

/** Fires a trigger each time it is due, until disposed of. Times that were missed while no server ran are skipped. */
export function keepSchedule(intake: Intake, trigger: EnabledTrigger, schedule: Schedule, log: Log): Disposable {
  let due = schedule(Date.now());
  let timer: ReturnType<typeof setTimeout>;
  let lastRefusal: string | undefined;

  async function fireOnce(): Promise<void> {
    try {
      // The instant is the event's id, so two servers on one journal start one run.
      await fire(intake, trigger, { id: String(due) });
      lastRefusal = undefined;
    } catch (thrown) {
      const error = asToubaError(thrown);
      if (error.code !== lastRefusal) log(error, trigger.ref);
      lastRefusal = error.code;
    }
  }

  function wake(): void {
    if (Date.now() >= due) {
      fireOnce();
      due = schedule(Math.max(due, Date.now()));
    }
    timer = setTimeout(wake, Math.max(0, Math.min(due - Date.now(), MAX_SLEEP_MS)));
  }

  wake();
  return { [Symbol.dispose]: () => clearTimeout(timer) };
}
