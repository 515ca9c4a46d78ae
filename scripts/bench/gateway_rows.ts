import { existsSync } from "node:fs";
import { join } from "node:path";
import { privateCacheFolder } from "../../src/platform/sandbox/cache_folder.ts";
import { runTool } from "../build/tools.ts";
import type { Comparison, Rows, Side } from "./compare.ts";
import { installPeers } from "./install_peers.ts";
import { IS_PROCESSOR_TIME, output } from "./measure.ts";
import type { Workbench } from "./workbench.ts";

const FASTMCP = "fastmcp==4.2.11";
const PORT = "8420";
const URL = `http://127.0.0.1:${PORT}/mcp`;

interface Series {
  warmUp: number;
  calls: number;
  idleMs?: number;
  /** The length of each message, which comes back too. */
  bytes?: number;
  clients?: number;
}

/** An MCP server behind Touba, with a schema, a constraint, a watched secret and the journal, beside other ways to it. */
export const GATEWAY_ROWS: Rows = {
  async "gateway-stdio"(bench): Promise<Comparison[]> {
    const { server, stdio, sample } = await prepare(bench);
    const series = { warmUp: 2000, calls: 3000 };
    return [{
      work: "A read through the gateway, stdio",
      unit: "µs",
      rounds: 7,
      touba: sample("µs", series, stdio),
      beside: [{ label: "The same call, direct", sample: sample("µs", series, server) }],
    }];
  },

  async "gateway-http"(bench): Promise<Comparison[]> {
    const { http, superGateway, sample } = await prepare(bench);
    const sizes = [
      ["A read through the gateway, HTTP", 0.7, { warmUp: 1000, calls: 1000 }],
      ["A read of 100 kB each way, HTTP", 1, { warmUp: 100, calls: 200, bytes: 100_000 }],
    ] as const;
    return sizes.map(([work, atMost, series]) => ({
      work,
      unit: "µs",
      rounds: 5,
      touba: sample("µs", series, http, URL),
      beside: [{ label: "supergateway", atMost, sample: sample("µs", series, superGateway, URL) }],
    }));
  },

  async "gateway-proxies"(bench): Promise<Comparison[]> {
    const { server, http, mcpProxy, peers, sample } = await prepare(bench);
    const fastMcp = [await installFastMcp(), join(peers, "fastmcp_proxy.py"), PORT, ...server];
    const series = { warmUp: 1000, calls: 1000 };
    return [{
      work: "A read through the gateway, HTTP",
      unit: "µs",
      rounds: 5,
      touba: sample("µs", series, http, URL),
      beside: [
        { label: "mcp-proxy", atMost: 1, sample: sample("µs", series, mcpProxy, URL) },
        { label: "FastMCP's proxy", sample: sample("µs", { warmUp: 20, calls: 100 }, fastMcp, URL) },
      ],
    }];
  },

  async "gateway-crowd"(bench): Promise<Comparison[]> {
    const { http, superGateway, sample } = await prepare(bench);
    const series = { clients: 50, warmUp: 3000, calls: 5000 };
    const unit = IS_PROCESSOR_TIME ? "calls/CPU s" : "calls/s";
    return [{
      work: "Reads from 50 clients at once, HTTP",
      unit,
      rounds: 3,
      touba: sample(unit, series, http, URL),
      beside: [{ label: "supergateway", atLeast: 1.5, sample: sample(unit, series, superGateway, URL) }],
    }];
  },

  async "gateway-memory"(bench): Promise<Comparison[]> {
    const { stdio, http, mcpProxy, sample } = await prepare(bench);
    const series = { warmUp: 0, calls: 10, idleMs: 3000 };
    const beside = [{ label: "mcp-proxy", atMost: 1, sample: sample("MB", series, mcpProxy, URL) }];
    return [
      {
        work: "An idle gateway's own memory, HTTP",
        unit: "MB",
        rounds: 3,
        touba: sample("MB", series, http, URL),
        beside,
      },
      {
        work: "An idle gateway's own memory, stdio",
        unit: "MB",
        rounds: 3,
        touba: sample("MB", series, stdio),
        beside,
      },
    ];
  },
};

async function prepare(bench: Workbench) {
  const peers = await installPeers();
  const server = ["node", join(peers, "mcp_server.mjs"), "Echo"];
  const echo = {
    handler: { kind: "mcp", command: server[0], args: server.slice(1) },
    grants: ["secret_read"],
    secrets: ["KEY_1"],
    tools: {
      Echo: { effect_contract: { kind: "none" }, payload_constraints: { input: { message: { max_length: 200_000 } } } },
    },
  };
  const manifest = { manifest_version: "touba-manifest-v1", servers: { echo } };
  Deno.writeTextFileSync(join(bench.folder, "gateway.json"), JSON.stringify(manifest));
  const files = ["--manifest", "gateway.json", "--secrets", bench.profile(1)];
  const { program: touba } = bench.touba();
  await output(bench.isolated(touba, "mcp", "pin", ...files));
  const installed = (name: string): string[] => ["node", join(peers, "node_modules/.bin", name), "--port", PORT];

  function sample(
    unit: "µs" | "MB" | "calls/s" | "calls/CPU s",
    series: Series,
    command: string[],
    url?: string,
  ): Side["sample"] {
    const client = join(peers, series.clients ? "gateway_crowd.mjs" : "gateway_client.mjs");
    const launch = bench.isolated("node", client, JSON.stringify({ ...series, command, url }));
    return async () => JSON.parse(await output(launch))[unit];
  }

  return {
    peers,
    server,
    sample,
    stdio: [touba, "mcp", "serve", ...files],
    http: [touba, "serve", ...files, "--auth-token-env", "TOKEN", "--port", PORT],
    mcpProxy: [...installed("mcp-proxy"), "--host", "127.0.0.1", "--", ...server],
    // Its stateless mode starts the server anew for each request.
    superGateway: [
      ...installed("supergateway"),
      "--stdio",
      server.join(" "),
      "--outputTransport",
      "streamableHttp",
      "--stateful",
      "--logLevel",
      "none",
    ],
  };
}

/** Gives the Python that has it. */
async function installFastMcp(): Promise<string> {
  const folder = join(privateCacheFolder(), `bench-${FASTMCP.replace("==", "-")}`);
  if (!existsSync(join(folder, "bin/fastmcp"))) {
    await runTool("python3", ["-m", "venv", folder]);
    await runTool(join(folder, "bin/pip"), ["install", "--quiet", FASTMCP]);
  }
  return join(folder, "bin/python");
}
