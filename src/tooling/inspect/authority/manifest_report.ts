import { Program } from "../../../core/air/program.ts";
import type { PinnedManifest } from "../../../core/authority/servers/bind_servers.ts";
import { NO_PROGRAM, withServerTools } from "../../../core/authority/servers/server_tools.ts";
import { counted } from "../../../core/counted.ts";
import { type InspectReport, toned } from "../report.ts";
import { clientsTable } from "./clients_table.ts";
import { formatResource } from "./resources.ts";
import { serversTable } from "./servers_table.ts";
import { describeTrigger, holdersOf, namerOf, runFacts, toolGraph, toolsTable, warningsOf } from "./tool_sections.ts";
import { type PlannedLayers, viewBinding, viewTool } from "./tool_view.ts";
import { untrustedTable, untrustedWarnings } from "./untrusted_sections.ts";

/** The most that a manifest can give, to whichever program it is run with. */
export function manifestReport(manifest: PinnedManifest): InspectReport {
  const { bindings, agent_secret_scopes: scopes, triggers, servers, untrusted_data } = manifest.value;
  const served = new Program(withServerTools(NO_PROGRAM, manifest));
  const planned: PlannedLayers = new Map();
  const tools = [...bindings].map(([ref, binding]) => {
    const tool = served.find(ref);
    return tool?.kind === "tool" ? viewTool(served, tool, manifest, planned) : viewBinding(manifest, ref, binding);
  });
  const name = namerOf([...bindings.keys(), ...scopes.keys(), ...triggers.keys()]);
  return {
    kind: "Manifest",
    title: manifest.file,
    facts: [
      ["binds", counted(tools.length, "tool")],
      ...runFacts(manifest),
      ["callers", toned("muted", "not known: inspect the program, and pass this file with --manifest")],
    ],
    warnings: warningsOf(tools, name, untrustedWarnings(undefined, manifest, tools, name)),
    graph: toolGraph(tools, name),
    tables: [
      {
        heading: "What can be reached",
        columns: ["Resource", "Through"],
        rows: holdersOf(tools).map(({ resource, holders }) => [[formatResource(resource)], holders.map(name)]),
      },
      serversTable(manifest),
      clientsTable(manifest),
      ...untrusted_data && servers.size > 0 ? [untrustedTable(served, manifest, name)] : [],
      toolsTable(tools, name, true),
      {
        heading: "Agents",
        columns: ["Agent", "Secret scope"],
        rows: [...scopes].map(([ref, handles]) => [[name(ref)], [handles.join(", ") || toned("muted", "empty")]]),
      },
      {
        heading: "Triggers",
        columns: ["Trigger", "State"],
        rows: [...triggers.keys()].map((ref) => [[name(ref)], describeTrigger(manifest, ref)]),
      },
    ],
  };
}
