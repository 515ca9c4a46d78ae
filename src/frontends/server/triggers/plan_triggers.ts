import { nameOf, placeOf } from "../../../core/air/refs.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { literalPath } from "../http/api.ts";
import type { Api } from "../http/operation.ts";
import type { EnabledTrigger } from "./enabled_triggers.ts";
import { parseSchedule, type Schedule } from "./parse_schedule.ts";
import { addWebhookRoute, type WebhookContext } from "./webhook_route.ts";

const API_PATHS =
  /^\/((runs|mcp|console|\.well-known\/oauth-protected-resource)(\/.*)?|approvals|events|health|metrics|openapi\.json)$/;

/**
 * Adds a route for each webhook, and gives the schedules of the other triggers. Every trigger is checked before the
 * server listens, so that none fails for the first time when it is due.
 */
export function planTriggers(
  api: Api,
  triggers: EnabledTrigger[],
  context: WebhookContext,
): Map<EnabledTrigger, Schedule> {
  const schedules = new Map<EnabledTrigger, Schedule>();
  for (const trigger of triggers) {
    const { on, ref } = trigger;
    const place = placeOf(trigger);
    if (on.kind === "schedule") {
      schedules.set(trigger, parseSchedule(on.schedule, place));
      continue;
    }
    const path = literalPath(new URL(`http://host${on.path}`));
    const isReserved = API_PATHS.test(path);
    if (isReserved || api.routes.some((route) => route.method === on.method && route.path === path)) {
      const message = `${nameOf(ref)} answers ${on.path}, which belongs to ${
        isReserved ? "the API" : "another trigger"
      }`;
      throw new ToubaError("TriggerRouteConflict", message, {
        help: 'give it its own path, such as "/hooks/…"',
        place,
      });
    }
    addWebhookRoute(api, context, trigger, { method: on.method, path });
  }
  return schedules;
}
