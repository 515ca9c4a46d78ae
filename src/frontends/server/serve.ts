import type { Callable } from "../../core/air/model.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { type Budgets, checkHardened } from "../../host/run_spec.ts";
import type { RunService } from "../../host/run_service.ts";
import { selectExposed } from "../../core/runtime/entry.ts";
import { type Credential, Tokens } from "./credentials.ts";
import { guardCredentials } from "./guard_credentials.ts";
import { createApi, fetchHandler } from "./http/api.ts";
import { addOpenApiRoute } from "./http/openapi.ts";
import { addReadingRoutes } from "./http/reading_routes.ts";
import { addStartRoute } from "./http/start_route.ts";
import { addSteeringRoutes } from "./http/steering_routes.ts";
import { TraceStreams } from "./http/trace_streams.ts";
import { HttpListener } from "./listen.ts";
import type { Log } from "./log.ts";
import { mountConsole } from "./mount_console.ts";
import { type McpSettings, mountMcp } from "./mount_mcp.ts";
import { Notices, type NoticeTarget } from "./notices.ts";
import type { QueueLimits } from "./runs/run_queue.ts";
import { RunScheduler } from "./runs/run_scheduler.ts";
import { enabledTriggers } from "./triggers/enabled_triggers.ts";
import { keepSchedule } from "./triggers/keep_schedule.ts";
import { planTriggers } from "./triggers/plan_triggers.ts";
import { webhookKeys } from "./triggers/webhook_key.ts";

export interface ServerSettings extends QueueLimits {
  expose: string[];
  hostname: string;
  port: number;
  token: Credential;
  identitiesFile?: string;
  webhookKey?: Credential;
  /** Where people and clients reach the server through a proxy. Links use the first. */
  publicUrls: URL[];
  notice?: NoticeTarget;
  mcp: Pick<McpSettings, "servers" | "approvalWaitMs" | "startUntrusted" | "log">;
  maxBodyBytes: number;
  budgets: Budgets;
  log: Log;
}

export interface Server {
  url: string;
  /** All that a run can start at: what is exposed, and the targets of enabled triggers. */
  entries: Callable[];
  /** As `RunScheduler.drain`, and then closes every connection. */
  drain(graceMs: number, hurry: Promise<unknown>): Promise<void>;
}

/** Serves a program and its MCP servers over HTTP. Whatever can be refused is refused before any run resumes. */
export async function serve(service: RunService, settings: ServerSettings): Promise<Server> {
  const { host } = service;
  const { program } = host;
  const { maxBodyBytes, notice, log } = settings;
  const exposed = [...new Set(settings.expose.map((name) => selectExposed(program, name)))];
  const triggers = enabledTriggers(host);
  const entries = [...new Set([...exposed, ...triggers.map(({ target }) => target)])];
  if (entries.length === 0 && !host.bound?.manifest.value.servers.size) {
    throw new ToubaError("InvalidCommandLine", "there is nothing to serve", {
      help: "name entries with --expose, or give the manifest servers or an enabled trigger",
    });
  }
  checkHardened(host, settings.budgets.limits);

  const tokens = new Tokens(settings.token, host.secrets, settings.identitiesFile);
  const keys = [settings.webhookKey, ...webhookKeys(host, triggers), notice?.key].filter((key) => key !== undefined);
  tokens.checkDifferFrom(keys);
  guardCredentials(host, [...tokens.credentials, ...keys, ...notice ? [notice.url] : []]);

  const runs = new RunScheduler(service, entries.map(({ ref }) => ref), settings);
  const streams = new TraceStreams(runs.served);
  const api = createApi(log);
  addStartRoute(api, runs, host, exposed);
  addReadingRoutes(api, runs, streams);
  addSteeringRoutes(api, runs);
  const schedules = planTriggers(api, triggers, { host, runs, sharedKey: settings.webhookKey?.value });
  addOpenApiRoute(api, host, entries);
  const mcp = await mountMcp(service, { ...settings, ...settings.mcp, entries: exposed });
  api.on("ALL", ["/mcp", "/mcp/"], mcp.handle);
  const fetchConsole = mountConsole(host, runs, tokens, settings);
  api.all("/console/*", (c) => fetchConsole(c.req.raw));

  const http = new HttpListener(settings.hostname, settings.port);
  const timers = new DisposableStack();
  if (notice) {
    const url = settings.publicUrls[0]?.origin ?? http.url;
    timers.use(await Notices.start(notice, { database: runs.store.database, scope: runs.served.scope, url, log }));
  }
  runs.sweep();
  for (const [trigger, schedule] of schedules) timers.use(keepSchedule(runs, trigger, schedule, log));
  http.serve(fetchHandler(api, { tokens, maxBodyBytes }));

  return {
    url: http.url,
    entries,
    async drain(graceMs, hurry): Promise<void> {
      timers.dispose();
      await Promise.all([Promise.race([mcp.close(graceMs), hurry]), runs.drain(graceMs, hurry)]);
      streams.close();
      await http.close();
    },
  };
}
