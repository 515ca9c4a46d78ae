import type { Handler } from "hono";
import { checkMay } from "../../host/rights.ts";
import type { RunService } from "../../host/run_service.ts";
import type { EndpointOptions, McpEndpoint } from "../mcp/http/endpoint.ts";
import { checkOrigin } from "./http/check_origin.ts";
import { authenticate, type Env } from "./http/operation.ts";
import { readBody } from "./http/read_body.ts";
import { draining } from "./runs/holdable_handlers.ts";

export interface McpSettings extends Omit<EndpointOptions, "readBody"> {
  hostname: string;
  publicUrls: URL[];
  maxBodyBytes: number;
}

/** The MCP endpoint, behind the server's identities. */
export async function mountMcp(
  service: RunService,
  settings: McpSettings,
): Promise<{ handle: Handler<Env>; close(graceMs: number): Promise<void> }> {
  const names = ["localhost", settings.hostname];
  let opening: Promise<McpEndpoint> | undefined;
  let isClosed = false;
  const endpoint = (): Promise<McpEndpoint> =>
    opening ??= import("../mcp/http/endpoint.ts").then(({ McpEndpoint }) =>
      new McpEndpoint(service, {
        ...settings,
        readBody: async (request) => new TextDecoder().decode(await readBody(request, settings.maxBodyBytes)),
      })
    );
  // A clash of names stops the start. A server of a program alone loads nothing until an MCP client comes.
  if (service.host.bound?.manifest.value.servers.size || settings.servers?.length) await endpoint();

  return {
    async handle(c): Promise<Response> {
      checkOrigin(c.env.url, c.req.header("origin") ?? null, names, settings.publicUrls);
      const caller = authenticate(c);
      checkMay(caller, "start");
      if (isClosed) throw draining();
      return await (await endpoint()).fetch(c.req.raw, caller, () => authenticate(c));
    },
    async close(graceMs): Promise<void> {
      isClosed = true;
      await opening?.then((opened) => opened.close(graceMs), () => {});
    },
  };
}
