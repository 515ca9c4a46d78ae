import type { Context } from "hono";
import { checkMay } from "../../host/rights.ts";
import type { RunService } from "../../host/run_service.ts";
import { draining } from "../../host/scheduler/holdable_handlers.ts";
import type { Scheduler } from "../../host/scheduler/scheduler.ts";
import { type EndpointOptions, McpEndpoint } from "../mcp/http/endpoint.ts";
import { routeNotFound } from "./http/api.ts";
import { checkOrigin } from "./http/check_origin.ts";
import { conversationOf } from "./http/conversation.ts";
import { type ApiEnv, authenticate } from "./http/operation.ts";
import { readBody } from "./http/read_body.ts";

export interface McpSettings extends Omit<EndpointOptions, "readBody"> {
  hostname: string;
  publicUrls: URL[];
  maxBodyBytes: number;
}

/** The MCP endpoints, behind the server's authentication: `/mcp` for everything, and `/mcp/NAME` for each server. */
export class McpMount {
  /** The open endpoints, by server name. The combined endpoint has the empty name. */
  readonly endpoints = new Map<string, McpEndpoint>();
  readonly #opening = new Map<string, Promise<McpEndpoint>>();

  constructor(
    private readonly service: RunService,
    private readonly runs: Scheduler,
    private readonly settings: McpSettings,
  ) {}

  /** Opens an endpoint, loading the gateway's code on first use. Throws if it cannot offer what the settings name. */
  open(server = ""): Promise<McpEndpoint> {
    const { service, runs, settings } = this;
    const readText = async (request: Request): Promise<string> =>
      new TextDecoder().decode(await readBody(request, settings.maxBodyBytes));
    const options = { ...settings, ...server && { servers: [server], entries: [] }, readBody: readText };
    const opening = this.#opening.get(server) ?? import("../mcp/http/endpoint.ts")
      .then(({ McpEndpoint }) => this.endpoints.set(server, new McpEndpoint(service, runs, options)).get(server)!)
      .catch((thrown) => {
        // The failure is not cached, since the manifest may be fixed while the server runs.
        this.#opening.delete(server);
        throw thrown;
      });
    this.#opening.set(server, opening);
    return opening;
  }

  async handle(c: Context<ApiEnv>): Promise<Response> {
    const { hostname, publicUrls } = this.settings;
    checkOrigin(c.env.url, c.req.header("origin") ?? null, ["localhost", hostname], publicUrls);
    const checkAccess = await authenticate(c, "mcp");
    const identity = checkAccess();
    checkMay(identity, "start");
    const server = c.req.param("server") ?? "";
    if (server && !this.#offers(server)) throw routeNotFound();
    if (this.runs.draining.aborted) throw draining();
    const visit = {
      request: c.req.raw,
      identity,
      conversation: conversationOf(c.req.raw, this.service.host.secrets),
      checkAccess,
      completed: c.env.completed,
    };
    return await (this.endpoints.get(server) ?? await this.open(server)).fetch(visit);
  }

  async close(graceMs: number): Promise<void> {
    await Promise.all(this.#opening.values().map((each) => each.then((opened) => opened.close(graceMs), () => {})));
  }

  #offers(server: string): boolean {
    const { servers = [] } = this.settings;
    const isChosen = servers.length === 0 || servers.includes(server);
    return isChosen && this.service.host.bound?.manifest.value.servers.get(server)?.offered === true;
  }
}
