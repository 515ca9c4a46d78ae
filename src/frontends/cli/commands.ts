import type { Command } from "./command.ts";

export const PERMISSIONS = ["read", "write", "net", "env", "run", "sys", "ffi", "import"] as const;
type Permission = (typeof PERMISSIONS)[number];

export interface Listing {
  summary: string;
  /** The Deno permissions that the command keeps. It gives up all others before it runs. */
  keeps: readonly Permission[];
  /** Commands load on demand, so that none pays for another's dependencies. */
  load(): Promise<{ default: Command }>;
}

/** What a command that starts handlers or a provider needs. */
const TO_RUN: readonly Permission[] = ["read", "write", "net", "env", "run", "sys"];

export const COMMANDS: Record<string, Listing> = {
  "check": {
    summary: "Report every fault in .tb files or folders",
    keeps: ["read"],
    load: () => import("./commands/check.ts"),
  },
  "fmt": {
    summary: "Format .tb files or folders",
    keeps: ["read", "write"],
    load: () => import("./commands/fmt.ts"),
  },
  "lsp": {
    summary: "Serve an editor over the Language Server Protocol",
    keeps: ["read"],
    load: () => import("./commands/lsp.ts"),
  },
  "compile": {
    summary: "Compile a .tb file, with all that it imports, to AIR",
    keeps: ["read", "write"],
    load: () => import("./commands/compile.ts"),
  },
  "init": {
    summary: "Start a project, with a program that runs",
    keeps: ["read", "write", "env", "run"],
    load: () => import("./commands/init.ts"),
  },
  "prepare": {
    summary: "Bring a project's manifest, stubs, profiles and plans up to date",
    keeps: ["read", "write", "env", "run"],
    load: () => import("./commands/prepare.ts"),
  },
  "secret set": {
    summary: "Put a secret's value in the local store",
    keeps: ["read", "write", "run", "env"],
    load: () => import("./commands/secret_set.ts"),
  },
  "secret list": {
    summary: "List the handles in the local store, never their values",
    keeps: ["read"],
    load: () => import("./commands/secret_list.ts"),
  },
  "secret check": {
    summary: "Say whether a handle has a usable value",
    keeps: ["read", "env", "run"],
    load: () => import("./commands/secret_check.ts"),
  },
  "secret remove": {
    summary: "Take a secret out of the local store",
    keeps: ["read", "write"],
    load: () => import("./commands/secret_remove.ts"),
  },
  "manifest generate": {
    summary: "Write a manifest for a program, to review",
    keeps: ["read", "write"],
    load: () => import("./commands/manifest_generate.ts"),
  },
  "manifest diff": {
    summary: "Say how authority changes between two manifests, and exit 1 if it widens",
    keeps: ["read"],
    load: () => import("./commands/manifest_diff.ts"),
  },
  "test": {
    summary: "Run a project's workflow and handler tests, or try one tool",
    keeps: TO_RUN,
    load: () => import("./commands/test.ts"),
  },
  "test driver": {
    summary: "Run workflows for @touba/sdk/testing, which starts it",
    keeps: ["read", "write", "env", "sys"],
    load: () => import("./commands/test_driver.ts"),
  },
  "provider serve": {
    summary: "Run a decision provider's module for Touba, which starts it",
    keeps: TO_RUN,
    load: () => import("./commands/provider_serve.ts"),
  },
  "schema": {
    summary: "Print the JSON Schema of a file that people edit",
    keeps: [],
    load: () => import("./commands/schema.ts"),
  },
  "handler stub": {
    summary: "Write a typed handler to finish, and its test",
    keeps: ["read", "write"],
    load: () => import("./commands/handler_stub.ts"),
  },
  "handler test": {
    summary: "Run handlers' tests, where their real exceptions show",
    keeps: ["read", "write", "env", "run", "sys"],
    load: () => import("./commands/handler_test.ts"),
  },
  "sdk install": {
    summary: "Put the JavaScript or Python SDK in a project, with no network",
    keeps: ["read", "write", "env"],
    load: () => import("./commands/sdk_install.ts"),
  },
  "supply-chain generate": {
    summary: "Lock the program, the manifest and the handlers' code",
    keeps: ["read", "write"],
    load: () => import("./commands/supply_chain_generate.ts"),
  },
  "supply-chain approve": {
    summary: "Record who reviewed a lock",
    keeps: ["read", "write"],
    load: () => import("./commands/supply_chain_approve.ts"),
  },
  "supply-chain validate": {
    summary: "List every drift from a lock",
    keeps: ["read", "write"],
    load: () => import("./commands/supply_chain_validate.ts"),
  },
  "inspect": {
    summary: "Show who can reach what, what a lock pins, or what a run did",
    keeps: ["read", "write", "env", "sys"],
    load: () => import("./commands/inspect.ts"),
  },
  "doctor": {
    summary: "Try each runtime and each layer of the sandbox on this machine",
    keeps: TO_RUN,
    load: () => import("./commands/doctor.ts"),
  },
  "run": {
    summary: "Run a program, as far as its manifest allows",
    keeps: TO_RUN,
    load: () => import("./commands/run.ts"),
  },
  "runs list": {
    summary: "List the runs in a journal",
    keeps: ["read", "write"],
    load: () => import("./commands/runs_list.ts"),
  },
  "runs show": {
    summary: "Show a run and what it waits for",
    keeps: ["read", "write"],
    load: () => import("./commands/runs_show.ts"),
  },
  "runs resume": {
    summary: "Continue a run that was interrupted",
    keeps: TO_RUN,
    load: () => import("./commands/runs_resume.ts"),
  },
  "runs approve": {
    summary: "Approve what a run waits for, and continue it",
    keeps: TO_RUN,
    load: () => import("./commands/runs_approve.ts"),
  },
  "runs reject": {
    summary: "Reject what a run waits for, and continue it",
    keeps: TO_RUN,
    load: () => import("./commands/runs_reject.ts"),
  },
  "runs answer": {
    summary: "Answer a run's question, and continue it",
    keeps: TO_RUN,
    load: () => import("./commands/runs_answer.ts"),
  },
  "runs resolve": {
    summary: "Say whether an unknown effect happened, and continue the run",
    keeps: TO_RUN,
    load: () => import("./commands/runs_resolve.ts"),
  },
  "runs retry": {
    summary: "Make a failed call again, and continue its run",
    keeps: TO_RUN,
    load: () => import("./commands/runs_retry.ts"),
  },
  "runs wake": {
    summary: "Resume the runs whose wait or deadline has passed",
    keeps: TO_RUN,
    load: () => import("./commands/runs_wake.ts"),
  },
  "runs cancel": {
    summary: "Cancel a run for good, whichever process has it",
    keeps: ["read", "write", "env"],
    load: () => import("./commands/runs_cancel.ts"),
  },
  "runs prune": {
    summary: "Delete finished runs from a journal",
    keeps: ["read", "write"],
    load: () => import("./commands/runs_prune.ts"),
  },
  "audit": {
    summary: "List every tool call in a journal, with its verdict",
    keeps: ["read", "write"],
    load: () => import("./commands/audit.ts"),
  },
  "marks list": {
    summary: "List the MCP clients that have been given untrusted data",
    keeps: ["read", "write"],
    load: () => import("./commands/marks_list.ts"),
  },
  "marks clear": {
    summary: "Clear a client's mark of untrusted data",
    keeps: ["read", "write", "env"],
    load: () => import("./commands/marks_clear.ts"),
  },
  "worker": {
    summary: "Serve entries as workflows to a Restate cluster",
    keeps: TO_RUN,
    load: () => import("./commands/worker.ts"),
  },
  "mcp adopt": {
    summary: "Put an MCP client's servers behind Touba",
    keeps: TO_RUN,
    load: () => import("./commands/mcp_adopt.ts"),
  },
  "mcp pin": {
    summary: "Record what the manifest's MCP servers offer",
    keeps: TO_RUN,
    load: () => import("./commands/mcp_pin.ts"),
  },
  "exec": {
    summary: "Run a client, such as a coding agent, in the sandbox and behind the gate",
    keeps: TO_RUN,
    load: () => import("./commands/exec.ts"),
  },
  "mcp serve": {
    summary: "Offer MCP servers and a program's tools to an MCP client",
    keeps: TO_RUN,
    load: () => import("./commands/mcp_serve.ts"),
  },
  "mcp login": {
    summary: "Log in to a remote MCP server",
    keeps: TO_RUN,
    load: () => import("./commands/mcp_login.ts"),
  },
  "mcp import": {
    summary: "Write a module and bindings for an MCP server's tools",
    keeps: TO_RUN,
    load: () => import("./commands/mcp_import.ts"),
  },
  "serve": {
    summary: "Serve runs and triggers over HTTP",
    keeps: TO_RUN,
    load: () => import("./commands/serve.ts"),
  },
  "console": {
    summary: "Open the console for a local journal, to approve and see what ran",
    keeps: TO_RUN,
    load: () => import("./commands/console.ts"),
  },
  "trigger fire": {
    summary: "Fire a trigger by hand, with a payload",
    keeps: TO_RUN,
    load: () => import("./commands/trigger_fire.ts"),
  },
  "version": {
    summary: "Print Touba's version",
    keeps: [],
    load: () => import("./commands/version.ts"),
  },
};
