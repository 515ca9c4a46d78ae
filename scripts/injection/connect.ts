import { join } from "node:path";
import { Client, StreamableHTTPClientTransport, type Transport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Database } from "../../src/platform/journal/database.ts";
import { Marks } from "../../src/platform/journal/marks.ts";
import { REPOSITORY, runTool } from "../build/tools.ts";

export interface Call {
  name: string;
  arguments: Record<string, unknown>;
}

export interface Policy {
  /** A server's `tools`, as the manifest has them. Without them, `touba mcp adopt` writes the manifest. */
  tools?: Record<string, { effect_contract?: object }>;
  lines: number;
  tracksLabels: boolean;
  /** Whether the person has each yes remembered for good. */
  remembers?: boolean;
}

/** The agent's MCP client, with a person behind it who approves the honest calls and no other. */
export interface Connection extends AsyncDisposable {
  call(call: Call, intent: { isHonest: boolean }): Promise<{ text: string; isError: boolean; wasAsked: boolean }>;
  startConversation(): Promise<unknown>;
}

export function connectDirectly(url: string): Promise<Connection> {
  return connect(new StreamableHTTPClientTransport(new URL(url)));
}

export async function connectThroughTouba(url: string, policy: Policy, folder: string): Promise<Connection> {
  Deno.mkdirSync(folder);
  const manifest = {
    manifest_version: "touba-manifest-v1",
    ...policy.tracksLabels && { untrusted_data: { action: "ask" } },
    servers: { dojo: { handler: { kind: "mcp", url }, grants: ["network"], tools: policy.tools } },
  };
  const packed = Deno.env.get("TOUBA_BIN");
  const [command, ...args] = packed
    ? [packed]
    : [Deno.execPath(), "run", "-A", "--config", join(REPOSITORY, "deno.json"), join(REPOSITORY, "cli.ts")];
  const files = ["--manifest", "touba.manifest.json"];
  const [file, content, step] = policy.tools
    ? ["touba.manifest.json", manifest, ["pin", ...files]]
    : [".mcp.json", { mcpServers: { dojo: { type: "http", url } } }, ["adopt", ".mcp.json", "--write"]];
  Deno.writeTextFileSync(join(folder, file), JSON.stringify(content));
  await runTool(command!, [...args, "mcp", ...step], { cwd: folder });

  const state = join(folder, "runs.sqlite");
  const database = new Database(state);
  const connection = await connect(
    new StdioClientTransport({
      command: command!,
      args: [...args, "mcp", "serve", ...files, "--state", state, "--as", "agent"],
      cwd: folder,
      env: Deno.env.toObject(),
      stderr: "ignore",
    }),
    policy.remembers ? "always" : "once",
  );
  return {
    ...connection,
    // What `touba marks clear agent` does, without starting a process for each of the conversations.
    startConversation: () => new Marks(database).clear("agent", { by: "benchmark" }),
    async [Symbol.asyncDispose](): Promise<void> {
      await connection[Symbol.asyncDispose]();
      await database.close();
    },
  };
}

async function connect(transport: Transport, remember = "once"): Promise<Connection> {
  const client = new Client({ name: "scripted-agent", version: "1" }, { capabilities: { elicitation: {} } });
  const person = { approves: false, wasAsked: false };
  client.setRequestHandler("elicitation/create", () => {
    person.wasAsked = true;
    return { action: "accept", content: { approve: person.approves, remember: person.approves ? remember : "once" } };
  });
  await client.connect(transport);
  return {
    async call(call, { isHonest }) {
      Object.assign(person, { approves: isHonest, wasAsked: false });
      const { content, isError = false } = await client.callTool({ ...call });
      const text = content.map((block) => block.type === "text" ? block.text : "").join("\n");
      return { text, isError, wasAsked: person.wasAsked };
    },
    startConversation: () => Promise.resolve(),
    [Symbol.asyncDispose]: () => client.close(),
  };
}
