import type { Callable } from "../../core/air/model.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { selectExposed } from "../../core/runtime/entry.ts";
import { type IdentitiesDocument, usableValue } from "../../host/identities.ts";
import type { Log } from "../../host/log.ts";
import type { OpenHost } from "../../host/open_host.ts";
import { Reloader, type ReloadOptions } from "../../host/reload/reloader.ts";
import type { RunService } from "../../host/run_service.ts";
import { type Budgets, checkHardened } from "../../host/run_spec.ts";
import { Intake } from "../../host/scheduler/intake.ts";
import type { QueueLimits } from "../../host/scheduler/run_queue.ts";
import { type Credential, Tokens } from "./credentials.ts";
import { guardCredentials } from "./guard_credentials.ts";
import { createApi, fetchHandler } from "./http/api.ts";
import { addMarkRoutes } from "./http/mark_routes.ts";
import { Metrics } from "./http/metrics.ts";
import { addMonitoringRoutes } from "./http/monitoring_routes.ts";
import { addOpenApiRoute } from "./http/openapi.ts";
import { addProtectedResourceRoutes } from "./http/protected_resource.ts";
import { addReadingRoutes } from "./http/reading_routes.ts";
import { addStartRoute } from "./http/start_route.ts";
import { addSteeringRoutes } from "./http/steering_routes.ts";
import { TraceStreams } from "./http/trace_streams.ts";
import { type FetchHandler, HttpListener } from "./listen.ts";
import { mountConsole } from "./mount_console.ts";
import { McpMount, type McpSettings } from "./mount_mcp.ts";
import { type NoticeTarget, sendNotices } from "./notices.ts";
import { readingsOf } from "./readings.ts";
import { Leavers } from "./sign_in/leavers.ts";
import { SignIns } from "./sign_in/sign_ins.ts";
import { type EnabledTrigger, enabledTriggers } from "./triggers/enabled_triggers.ts";
import { keepSchedule } from "./triggers/keep_schedule.ts";
import type { Schedule } from "./triggers/parse_schedule.ts";
import { planTriggers } from "./triggers/plan_triggers.ts";
import { webhookKeys } from "./triggers/webhook_key.ts";

export interface ServerSettings extends QueueLimits {
  expose: string[];
  hostname: string;
  port: number;
  /** It may be left out where the identities have single sign-on. */
  token?: Credential;
  webhookKey?: Credential;
  /** Where people and clients reach the server through a proxy. Links use the first. */
  publicUrls: URL[];
  notice?: NoticeTarget;
  mcp: Pick<McpSettings, "servers" | "approvalWaitMs" | "startUntrusted" | "log">;
  maxBodyBytes: number;
  budgets: Budgets;
  log: Log;
  /** Where changes to the manifest or the identities are reported. */
  operator: Pick<ReloadOptions, "note" | "report">;
}

export interface RunningServer {
  url: string;
  /** All that a run can start at: what is exposed, and the targets of enabled triggers. */
  entries: Callable[];
  /** Applies the policy files as they are now, even if they widen the policy. */
  reload(): Promise<void>;
  /** Like `Scheduler.drain`, and then closes every connection. */
  drain(graceMs: number, hurry: Promise<unknown>): Promise<void>;
}

/** Serves a program and its MCP servers over HTTP. Whatever can be refused is refused before any run resumes. */
export async function serve(service: RunService, settings: ServerSettings): Promise<RunningServer> {
  const { host } = service;
  const { maxBodyBytes, notice, log } = settings;
  const exposed = [...new Set(settings.expose.map((name) => selectExposed(host.program, name)))];
  const entries = entriesOf(host, exposed);
  const hasServers = Boolean(host.bound?.manifest.value.servers.size);
  if (entries.length === 0 && !hasServers) {
    throw new ToubaError("InvalidCommandLine", "there is nothing to serve", {
      help: "name entries with --expose, or give the manifest servers or an enabled trigger",
    });
  }
  checkHardened(host, settings.budgets.limits);
  const tokens = checkedTokens(host, host.identities?.document, settings);

  const intake = new Intake(service, entries.map(({ ref }) => ref), settings);
  const { runs } = intake;
  const streams = new TraceStreams(runs.records);
  const mcp = new McpMount(service, runs, {
    ...settings,
    ...settings.mcp,
    entries: exposed,
    consoleLink: (runId) => `${publicUrl}/console/runs/${runId}`,
  });
  const signIns = new SignIns(host, tokens, runs.records);
  const fetchConsole = mountConsole(host, runs, signIns, settings);
  const metrics = new Metrics(runs.records, (tool) => host.program.find(tool) !== undefined);

  /** The routes and schedules under one manifest. Throws if one of its triggers cannot be served. */
  function plan(under: OpenHost): { handle: FetchHandler; schedules: Map<EnabledTrigger, Schedule> } {
    const api = createApi(log);
    addStartRoute(api, intake, host, exposed);
    addReadingRoutes(api, runs, streams);
    addSteeringRoutes(api, runs);
    addMarkRoutes(api, runs.records);
    addMonitoringRoutes(api, runs.records, () => metrics.render(readingsOf(host, runs, mcp, signIns)));
    const schedules = planTriggers(api, enabledTriggers(under), {
      host,
      intake,
      sharedKey: settings.webhookKey?.value,
    });
    addOpenApiRoute(api, under, entriesOf(under, exposed));
    addProtectedResourceRoutes(api);
    api.on("ALL", ["/mcp", "/mcp/", "/mcp/:server", "/mcp/:server/"], (c) => mcp.handle(c));
    api.all("/console/*", (c) => fetchConsole(c.req.raw));
    return { handle: fetchHandler(api, { signIns, publicUrls: settings.publicUrls, maxBodyBytes }), schedules };
  }

  let planned = plan(host);
  let schedules = new DisposableStack();
  function keepSchedules(): void {
    schedules.dispose();
    schedules = new DisposableStack();
    for (const [trigger, schedule] of planned.schedules) schedules.use(keepSchedule(intake, trigger, schedule, log));
  }

  // Opening the gateway now makes a name clash stop the start. Without servers, it is opened by the first MCP client.
  if (hasServers || settings.mcp.servers?.length) await mcp.open();
  const reloader = new Reloader(host, {
    ...settings.operator,
    store: service.store,
    takesSignal: Deno.build.os !== "windows",
    onManifest(next): () => void {
      checkHardened(next, settings.budgets.limits);
      checkedTokens(next, host.identities?.document, settings, host.identities?.document);
      const nextPlan = plan(next);
      const changes = [...mcp.endpoints.values()].map(({ gateway }) => gateway.prepareFor(next));
      return () => {
        planned = nextPlan;
        // Entries are only added, so that the runs of a trigger that is now disabled stay visible.
        entries.push(...entriesOf(next, exposed).filter((entry) => !entries.includes(entry)));
        intake.offer(entries.map(({ ref }) => ref));
        for (const offerNext of changes) offerNext();
        if (!runs.draining.aborted) keepSchedules();
      };
    },
    onIdentities(next): () => void {
      const nextTokens = checkedTokens(host, next, settings, host.identities!.document);
      return () => {
        signIns.tokens = nextTokens;
        void leavers?.dismiss();
      };
    },
  });
  service.refresh = () => reloader.refresh();

  const http = new HttpListener(settings.hostname, settings.port);
  const publicUrl: string = settings.publicUrls[0]?.origin ?? http.url;
  host.secrets.keysPage = `${publicUrl}/console/keys`;
  const timers = new DisposableStack();
  if (notice) await sendNotices(notice, runs, { url: publicUrl, log });
  intake.sweep();
  const leavers: Leavers | undefined = host.identities && timers.use(
    new Leavers(host, runs, signIns, {
      log,
      reidentify: (identityOf) => mcp.endpoints.forEach((endpoint) => endpoint.reidentify(identityOf)),
    }),
  );
  keepSchedules();
  timers.use(reloader.watch());
  timers.defer(() => schedules.dispose());
  http.serve(async (request, completed) => {
    await reloader.refresh();
    return await planned.handle(request, completed);
  });

  return {
    url: http.url,
    entries,
    reload: () => reloader.accept({ via: "signal" }),
    async drain(graceMs, hurry): Promise<void> {
      timers.dispose();
      await Promise.all([Promise.race([mcp.close(graceMs), hurry]), runs.drain(graceMs, hurry)]);
      streams.close();
      await http.close();
    },
  };
}

export function entriesOf(host: OpenHost, exposed: Callable[]): Callable[] {
  return [...new Set([...exposed, ...enabledTriggers(host).map(({ target }) => target)])];
}

/** Throws if a token is weak or shared, or if the manifest would pass one of the server's credentials to a handler. */
function checkedTokens(
  host: OpenHost,
  identities: IdentitiesDocument | undefined,
  { token, webhookKey, notice }: ServerSettings,
  inForce?: IdentitiesDocument,
): Tokens {
  const tokens = new Tokens(token, host.secrets, identities, inForce);
  const keys = [webhookKey, ...webhookKeys(host, enabledTriggers(host)), notice?.key].filter((key) =>
    key !== undefined
  );
  tokens.checkDifferFrom(keys);
  const name = identities?.oidc?.client_secret;
  const view = host.secrets.current();
  const value = name &&
    (name === inForce?.oidc?.client_secret ? usableValue(view, name) : view.resolve(name, Date.now()).trim());
  const clientSecret = name && value ? [{ name, value }] : [];
  guardCredentials(host, [...tokens.credentials, ...clientSecret, ...keys, ...notice ? [notice.url] : []]);
  return tokens;
}
