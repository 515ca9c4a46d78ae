import { Cron } from "croner";
import { periodMs } from "../../../core/authority/rules/rate_limit.ts";
import type { Place } from "../../../core/errors/diagnostic.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";

/** The first instant after `after` at which a trigger is due. Both are in milliseconds since 1970. */
export type Schedule = (after: number) => number;

const FORMS = 'write "every 30s" (or m, h, d), or five cron fields and a time zone: "0 8 * * MON-FRI Europe/Paris"';

export function parseSchedule(text: string, place?: Place): Schedule {
  const refuse = (why: string): ToubaError =>
    new ToubaError("InvalidTriggerSchedule", `the schedule "${text}" ${why}`, { help: FORMS, place });
  const words = text.trim().split(/\s+/);
  if (words[0]!.toLowerCase() === "every") {
    const [, count, unit] = words.slice(1).join(" ").match(/^([1-9]\d{0,5}) ?([smhd])$/) ?? [];
    if (!unit) throw refuse("is not a whole number of seconds, minutes, hours or days");
    // Counted from 1970 and not from the server's start, so that restarts neither postpone nor repeat a run.
    const period = periodMs(`${count}${unit}`);
    return (after) => (Math.floor(after / period) + 1) * period;
  }

  const [timezone = "UTC", ...extra] = words.slice(5);
  if (words.length < 5 || extra.length > 0) throw refuse("does not have five fields");
  if (!isTimeZone(timezone)) throw refuse("has a sixth word that is not a time zone");
  let cron: Cron;
  try {
    cron = new Cron(words.slice(0, 5).join(" "), { timezone, mode: "5-part" });
  } catch (thrown) {
    const { field } = thrown as { field?: string };
    throw refuse(field ? `has a wrong ${field} field` : "is not a cron expression");
  }
  if (cron.nextRun() === null) throw refuse("never comes");
  return (after) => cron.nextRun(new Date(after))?.getTime() ?? Infinity;
}

function isTimeZone(name: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat("en", { timeZone: name }));
  } catch {
    return false;
  }
}
