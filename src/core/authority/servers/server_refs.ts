/** How the tools of the manifest's `servers` are named, and how they are distinguished from a program's own. */

import { checkArguments, type ValueFault } from "../../air/check_value.ts";
import type { Callable, Ref, Tool } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import type { Binding, Manifest, McpHandler } from "../manifest/manifest.ts";
import type { Server } from "../manifest/servers.ts";
import type { Listed } from "./pins.ts";

/** A tool that is declared by a server's pins instead of by a module. Its result is the server's whole result. */
export interface ServerTool extends Tool {
  server: string;
  /** The tool as its server listed it. */
  pinned: Listed;
  checkInput(value: unknown): ValueFault | undefined;
  /** Throws if its binding has a path that its schema lacks. */
  checkPaths(): void;
}

/**
 * A forwarded feature passes the gate as one more tool of its server, whose arguments are a method and its parameters.
 * No tool is offered under these names.
 */
export const FEATURE_TOOLS = { resources: "(resources)", prompts: "(prompts)" } as const;
export type Feature = keyof typeof FEATURE_TOOLS;

export function featureOf(name: string | undefined): Feature | undefined {
  if (name === FEATURE_TOOLS.resources) return "resources";
  return name === FEATURE_TOOLS.prompts ? "prompts" : undefined;
}

export function isFeatureTool(name: string | undefined): boolean {
  return featureOf(name) !== undefined;
}

export function serverToolRef(server: string, tool: string): Ref {
  return `tool:mcp.${server}/${tool}`;
}

/** The handler of a binding that calls a tool of an MCP server. */
export function mcpHandlerOf(binding: Pick<Binding, "handler"> | undefined): McpHandler | undefined {
  return binding?.handler.kind === "mcp" ? binding.handler : undefined;
}

/** Which of the manifest's `servers` a binding calls. The ref cannot tell, since a module may be named `mcp.files`. */
export function serverOf(binding: Binding): string | undefined {
  return mcpHandlerOf(binding)?.server;
}

/** Whether this binding was generated from pins. If so, its arguments and result are the server's own untyped JSON. */
export function isFromPins(binding: Binding): boolean {
  return serverOf(binding) !== undefined && binding.served === undefined;
}

/** The manifest's entry for the server that a binding calls. */
export function serverIn({ manifest, binding }: { manifest: Manifest; binding: Binding }): Server | undefined {
  const name = serverOf(binding);
  return name === undefined ? undefined : manifest.value.servers.get(name);
}

export function isServerTool(callable: Callable): callable is ServerTool {
  return "pinned" in callable;
}

/**
 * Returns the first fault in `args`, checking against the callable's pinned schema if it has one, or else its
 * signature.
 */
export function checkInputOf(program: Program, callable: Callable, args: unknown): ValueFault | undefined {
  return isServerTool(callable) ? callable.checkInput(args) : checkArguments(program, callable.takes, args);
}
