import type { Context } from "hono";
import { checkMay } from "../../host/rights.ts";
import type { RunService } from "../../host/run_service.ts";
import { draining } from "../../host/scheduler/holdable_handlers.ts";
import type { Scheduler } from "../../host/scheduler/scheduler.ts";
import { type EndpointOptions, McpEndpoint } from "../mcp/http/endpoint.ts";
import { checkOrigin } from "./http/check_origin.ts";
import { conversationOf } from "./http/conversation.ts";
import { authenticate, type Env } from "./http/operation.ts";
import { readBody } from "./http/read_body.ts";

export interface McpSettings extends Omit<EndpointOptions, "readBody"> {
  hostname: string;
  publicUrls: URL[];
  maxBodyBytes: number;
}

/** The MCP endpoint, behind the server's identities. Its code is loaded when it is first needed. */
export class McpMount {
  /** Set once it is open. */
  endpoint: McpEndpoint | undefined;
  #opening: Promise<McpEndpoint> | undefined;

  constructor(
    private readonly service: RunService,
    private readonly runs: Scheduler,
    private readonly settings: McpSettings,
  ) {}

  /** Throws if the gateway cannot offer what it was told to. */
  open(): Promise<McpEndpoint> {
    const { service, runs, settings } = this;
    const readText = async (request: Request): Promise<string> =>
      new TextDecoder().decode(await readBody(request, settings.maxBodyBytes));
    return this.#opening ??= import("../mcp/http/endpoint.ts")
      .then(({ McpEndpoint }) => this.endpoint = new McpEndpoint(service, runs, { ...settings, readBody: readText }))
      .catch((thrown) => {
        // The manifest may be mended while the server runs.
        this.#opening = undefined;
        throw thrown;
      });
  }

  async handle(c: Context<Env>): Promise<Response> {
    const { hostname, publicUrls } = this.settings;
    checkOrigin(c.env.url, c.req.header("origin") ?? null, ["localhost", hostname], publicUrls);
    const identity = authenticate(c);
    checkMay(identity, "start");
    if (this.runs.draining.aborted) throw draining();
    const visit = {
      request: c.req.raw,
      identity,
      conversation: conversationOf(c.req.raw, this.service.host.secrets),
      checkAccess: () => authenticate(c),
      completed: c.env.completed,
    };
    return await (this.endpoint ?? await this.open()).fetch(visit);
  }

  async close(graceMs: number): Promise<void> {
    await this.#opening?.then((opened) => opened.close(graceMs), () => {});
  }
}
