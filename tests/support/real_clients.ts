/** Claude Code and Codex from npm, pointed at a mock model. Start them only inside `runOffline`. */
import { join } from "node:path";
import { npmPackages } from "./npm_packages.ts";

/** Installs both, which needs the network, and gives the folder that `CLIENTS` take. */
export function installClients(): Promise<string> {
  return npmPackages({ "@anthropic-ai/claude-code": "2.1.358", "@openai/codex": "0.177.4" });
}

export interface ClientLaunch {
  /** The program and the arguments that point it at the model. */
  command: string[];
  /** The arguments for one turn with no terminal, in which the client itself asks nothing about these servers. */
  headless(servers: string[]): string[];
  env: Record<string, string>;
}

export const CLIENTS: Record<string, (packages: string, modelUrl: string) => ClientLaunch> = {
  "Claude Code": (packages, modelUrl) => ({
    command: [join(packages, `node_modules/@anthropic-ai/claude-code-linux-${process.arch}/claude`)],
    headless: (servers) => ["-p", "Go.", "--allowedTools", ...servers.map((name) => `mcp__${name}`)],
    env: {
      ANTHROPIC_BASE_URL: modelUrl,
      ANTHROPIC_API_KEY: "made-up-model-key",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    },
  }),
  "Codex": (packages, modelUrl) => ({
    command: [
      ...["node", join(packages, "node_modules/@openai/codex/bin/codex.js")],
      ...["-c", "model=mock", "-c", "model_provider=mock"],
      ...["-c", `model_providers.mock={ name = "mock", base_url = "${modelUrl}/v1", env_key = "MOCK_API_KEY" }`],
    ],
    headless: () => ["exec", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox", "Go."],
    env: { MOCK_API_KEY: "made-up-model-key" },
  }),
};
