/** How an MCP client learns where to sign in, from the gateway's address alone (RFC 9728). */

import { ownOrigin } from "../../../platform/http/own_origin.ts";
import type { Api, ApiEnv } from "./operation.ts";

const METADATA_PATH = "/.well-known/oauth-protected-resource";

/** One resource stands for `/mcp` and every address below it, so one token serves them all. */
export function addProtectedResourceRoutes(api: Api): void {
  api.on("GET", [METADATA_PATH, `${METADATA_PATH}/mcp`, `${METADATA_PATH}/mcp/:server`], (c) => {
    const { url, publicUrls, signIns: { oidc } } = c.env;
    if (!oidc) return c.notFound();
    return Response.json({
      resource: `${ownOrigin(url, publicUrls)}/mcp`,
      authorization_servers: [oidc.issuer],
      scopes_supported: oidc.scopes,
      bearer_methods_supported: ["header"],
    });
  });
}

/** The `WWW-Authenticate` of a refusal. */
export function challengeOf({ url, publicUrls, signIns }: ApiEnv["Bindings"]): string {
  return signIns.oidc ? `Bearer resource_metadata="${ownOrigin(url, publicUrls)}${METADATA_PATH}/mcp"` : "Bearer";
}
