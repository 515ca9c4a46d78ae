import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { FILES } from "../mcp/gateway.ts";
import { edit } from "../mcp/support.ts";
import { RunningServer } from "../server/running_server.ts";

export const TOKENS = { ANA: "tb_ana_token_8Kd2Lq", BO: "tb_bo_token_3Xv7Pm", CY: "tb_cy_token_6Nw4Tz" };

/** `touba serve` on a gateway's folder, for these identities by the handle of their token. */
export function serveTeam(folder, identities, flags = []) {
  folder.write("identities.json", { identities_version: "touba-identities-v1", identities });
  edit(
    folder,
    "secrets.json",
    ({ secrets }) => Object.keys(TOKENS).forEach((name) => secrets[name] = { source: "env", name }),
  );
  const own = ["--identities", "identities.json", "--approval-wait-ms", "0"];
  return RunningServer.start(folder, [...flags, ...FILES, ...own], { env: TOKENS });
}

export async function connect(server, token, { mode = "legacy", onForm } = {}) {
  const capabilities = onForm ? { elicitation: {} } : {};
  const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode } });
  if (onForm) client.setRequestHandler("elicitation/create", onForm);
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  const transport = new StreamableHTTPClientTransport(new URL(`${server.url}/mcp`), { requestInit });
  await client.connect(transport);
  return {
    client,
    transport,
    async call(name, args, options) {
      const result = await client.callTool({ name, arguments: args }, options);
      return { ...result, text: result.content[0].text, runId: result._meta?.["touba/run_id"] };
    },
    names: async () => (await client.listTools()).tools.map(({ name }) => name),
    [Symbol.asyncDispose]: () => client.close(),
  };
}
