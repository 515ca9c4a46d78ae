import type { Tool } from "../core/air/model.ts";
import type { Layer } from "../core/authority/grants/permissions.ts";
import type { Binding, Manifest } from "../core/authority/manifest/manifest.ts";
import type { Dispatch, Handlers, Reservation } from "../core/runtime/ports/handlers.ts";
import { ProcessHandlers, type ProcessHandlersOptions } from "../platform/handlers/process_handlers.ts";
import { McpHandlers, type McpHandlersOptions } from "../platform/mcp/mcp_handlers.ts";

/** The handlers of a host. The code that speaks MCP is loaded only once a manifest needs it. */
export class HostHandlers implements Handlers {
  servers: McpHandlers | undefined;
  readonly #processes: ProcessHandlers;

  constructor(options: ProcessHandlersOptions, private readonly serverOptions: McpHandlersOptions) {
    this.#processes = new ProcessHandlers(options);
  }

  /** Loads what the calls under a manifest need. It starts nothing. */
  async prepareFor({ value: { servers, bindings } }: Manifest): Promise<void> {
    if (servers.size === 0 && !bindings.values().some(({ handler }) => handler.kind === "mcp")) return;
    const { McpHandlers } = await import("../platform/mcp/mcp_handlers.ts");
    this.servers ??= new McpHandlers(this.serverOptions, this.#processes);
  }

  admit(tool: Tool, binding: Binding, manifest: Manifest): Layer[] {
    return this.#processes.admit(tool, binding, manifest);
  }

  reserve(call: Dispatch): Reservation | Promise<Reservation> {
    return (this.servers ?? this.#processes).reserve(call);
  }

  retain(manifest: Manifest): void {
    (this.servers ?? this.#processes).retain(manifest);
  }

  get processCount(): number {
    return this.#processes.pool.size;
  }

  /** Ends the processes and connections that serve one identity. */
  async endFor(identity: string): Promise<void> {
    await Promise.all([this.#processes.endFor(identity), this.servers?.endFor(identity)]);
  }

  async close(): Promise<void> {
    await Promise.all([this.#processes.close(), this.servers?.close()]);
  }
}
