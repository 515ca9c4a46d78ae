import type { OpenHost } from "../../host/open_host.ts";
import type { Scheduler } from "../../host/scheduler/scheduler.ts";
import type { MetricReading } from "./http/metrics.ts";
import type { McpMount } from "./mount_mcp.ts";
import type { SignIns } from "./sign_in/sign_ins.ts";

/** The metrics that the audit cannot give. */
export function readingsOf(host: OpenHost, runs: Scheduler, mcp: McpMount, signIns: SignIns): MetricReading[] {
  const gauge = (name: string, help: string, value: number): MetricReading => ({ name, type: "gauge", help, value });
  const sessions = mcp.endpoints.values().reduce((count, { sessionCount }) => count + sessionCount, 0);
  const waiting = runs.records.questions({ limit: 1000, withoutValues: true });
  return [
    {
      name: "touba_sign_in_failures_total",
      type: "counter",
      help: "Sign-ins that were refused",
      value: signIns.failures,
    },
    gauge("touba_questions_waiting", "What waits for a person, counted up to 1000", waiting.length),
    gauge("touba_queue_room", "How many more runs would be accepted", runs.queue.room),
    gauge("touba_mcp_sessions", "Sessions of MCP clients", sessions),
    gauge("touba_processes", "Handlers, servers and remote connections that live", host.handlers?.processCount ?? 0),
    gauge("process_resident_memory_bytes", "Touba's own resident memory", Deno.memoryUsage().rss),
  ];
}
