/** What Touba knows of popular services and servers, where an entry does not say it. */

export interface Service {
  prefix: RegExp;
  hosts: string[];
  /** The header that carries its key, if that is not `Authorization`. */
  header?: string;
}

const SERVICES: Service[] = [
  { prefix: /^(gh[pousr]|github_pat)_/, hosts: ["api.github.com", "github.com", "uploads.github.com"] },
  { prefix: /^ntn_/, hosts: ["api.notion.com"] },
  { prefix: /^xox[bp]-/, hosts: ["slack.com"] },
  { prefix: /^lin_api_/, hosts: ["api.linear.app"] },
  { prefix: /^[sr]k_(live|test)_/, hosts: ["api.stripe.com"] },
  { prefix: /^sk-(proj|svcacct)-/, hosts: ["api.openai.com"] },
  { prefix: /^sk-ant-api/, hosts: ["api.anthropic.com"], header: "x-api-key" },
  { prefix: /^hf_/, hosts: ["huggingface.co"] },
  { prefix: /^sbp_/, hosts: ["api.supabase.com"] },
  { prefix: /^figd_/, hosts: ["api.figma.com"], header: "x-figma-token" },
];

export function serviceOf(key: string): Service | undefined {
  return SERVICES.find(({ prefix }) => prefix.test(key));
}

export interface KnownServer {
  /** It works in the open project when its arguments name no folder. */
  worksInProject?: true;
  /** With no folder in its arguments, it asks the client for its roots. */
  asksForRoots?: true;
  /** It changes `.git`, which a write scope otherwise keeps read-only. */
  commits?: true;
  /** The folders of the browsers that it may start. */
  browsers?: string[];
  /** Variables that it needs in order to work inside a sandbox. */
  variables?: Record<string, string>;
  /** Variables that lead it to a folder of the user's home, which are set if that folder exists. */
  folders?: Record<string, string>;
  /** Variables that start Chromium without its own sandbox, which needs the namespaces that Landlock refuses. */
  underLandlock?: Record<string, string>;
  /** Unless this variable is set, it keeps its data in this file of its own package, which the sandbox cannot write. */
  data?: { variable: string; file: string };
}

const BROWSERS = ["~/.cache/ms-playwright", "~/.cache/puppeteer", "/opt/google/chrome", "/opt/microsoft/msedge"];

/** By the name of the package. */
export const KNOWN_SERVERS = new Map<string, KnownServer>([
  ["mcp-server-git", { worksInProject: true, commits: true }],
  ["@cyanheads/git-mcp-server", { worksInProject: true, commits: true }],
  ["@modelcontextprotocol/server-filesystem", { worksInProject: true, asksForRoots: true }],
  ["@modelcontextprotocol/server-memory", { data: { variable: "MEMORY_FILE_PATH", file: "dist/memory.jsonl" } }],
  // If Node is available, this server runs `npm install` inside its own package, which the sandbox keeps read-only. An
  // unknown option makes Node refuse to start, and the server then falls back to reading pages in Python.
  ["mcp-server-fetch", { variables: { NODE_OPTIONS: "--do-without-node" } }],
  ["@playwright/mcp", {
    browsers: BROWSERS,
    folders: { PLAYWRIGHT_BROWSERS_PATH: "~/.cache/ms-playwright" },
    underLandlock: { PLAYWRIGHT_MCP_SANDBOX: "false" },
  }],
  ["chrome-devtools-mcp", { browsers: BROWSERS, underLandlock: { PUPPETEER_DANGEROUS_NO_SANDBOX: "true" } }],
]);
