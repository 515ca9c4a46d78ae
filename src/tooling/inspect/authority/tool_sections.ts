/** The parts of a report that a program and a bare manifest have in common. */
import type { Ref, RunLimits } from "../../../core/air/model.ts";
import { nameOf } from "../../../core/air/refs.ts";
import type { Manifest } from "../../../core/authority/manifest/manifest.ts";
import { Budget } from "../../../core/runtime/budget.ts";
import { type Cell, type Graph, type GraphNode, type InspectReport, type Table, toned } from "../report.ts";
import { formatResource, idOf, type Resource } from "./resources.ts";
import { alwaysAsks, describeBinding, type Refusal, type ToolView } from "./tool_view.ts";

export type Namer = (ref: Ref) => string;

/** Short names, with the module wherever two declarations share one. */
export function namerOf(refs: Ref[]): Namer {
  const namesakes = Map.groupBy(new Set(refs), nameOf);
  return (ref) => (namesakes.get(nameOf(ref))?.length ?? 1) > 1 ? ref.slice(ref.indexOf(":") + 1) : nameOf(ref);
}

export function runFacts(manifest: Manifest | undefined, own?: RunLimits): InspectReport["facts"] {
  const limits = Object.entries(new Budget(own, manifest?.value.run_limits).limits);
  const handles = manifest?.value.provider_secrets ?? [];
  const rules = manifest?.value.untrusted_data;
  const facts: InspectReport["facts"] = [[
    "limits",
    limits.map((limit) => limit.join(" ")).join(", ") || toned("muted", "none"),
  ]];
  if (handles.length > 0) facts.push(["provider secrets", handles.join(", ")]);
  if (rules) {
    const action = rules.action === "ask" ? "waits for a person" : "is refused";
    const inputs = rules.inputs.length > 0 ? `; untrusted inputs: ${rules.inputs.join(", ")}` : "";
    facts.push(["untrusted data", `a call that it could steer ${action}${inputs}`]);
  }
  return facts;
}

/** Whether a trigger is enabled, and how its requests are signed. */
export function describeTrigger({ value }: Manifest, ref: Ref): string[] {
  const { enabled, signature } = value.triggers.get(ref) ?? {};
  const state = enabled ? "enabled" : "disabled";
  return signature ? [state, `signed as ${signature.scheme} does, with ${signature.secret}`] : [state];
}

export function refusedRow(subject: string, { code, message }: Refusal): Cell[] {
  return [[subject], [toned("refused", "refused")], [`${message} (${code})`]];
}

export function warningsOf(tools: ToolView[], name: Namer, others: Cell[][]): Table {
  const open = tools.flatMap(({ ref, resources }) => resources.map((resource) => ({ ref, ...resource })))
    .toSorted((one, other) => Number(other.kind === "machine") - Number(one.kind === "machine"))
    .flatMap(({ ref, danger }) => danger ? [[[name(ref)], [toned("open", "wide open")], [danger]]] : []);
  const refused = tools.flatMap(({ ref, refusals }) => refusals.map((refusal) => refusedRow(name(ref), refusal)));
  return { heading: "Look at these first", columns: ["Who", "Is", "Why"], rows: [...open, ...refused, ...others] };
}

export function toolsTable(tools: ToolView[], name: Namer, isBound: boolean): Table {
  return {
    heading: "Tools",
    columns: isBound ? ["Tool", "Reaches", "Binding"] : ["Tool", "Asks for", "Approval"],
    rows: tools.map((tool) => {
      const nothing = tool.refusals.length > 0 ? toned("refused", "refused") : toned("muted", "nothing");
      const reaches = tool.resources.length > 0 ? tool.resources.map(formatResource) : [nothing];
      return [[name(tool.ref)], reaches, describeBinding(tool)];
    }),
  };
}

/** Each resource with the tools that hold it, the wide-open ones first. */
export function holdersOf(tools: ToolView[]): { resource: Resource; holders: Ref[] }[] {
  const held = tools.flatMap(({ ref, resources }) => resources.map((resource) => ({ ref, resource })));
  return [...Map.groupBy(held, ({ resource }) => idOf(resource))]
    .sort(([a], [b]) => a < b ? -1 : 1)
    .map(([, same]) => ({ resource: same[0]!.resource, holders: same.map(({ ref }) => ref) }))
    .sort((a, b) => Number(!a.resource.danger) - Number(!b.resource.danger));
}

export function toolGraph(tools: ToolView[], name: Namer): Graph {
  const held = holdersOf(tools);
  const resources = held.map(({ resource }): GraphNode => ({
    id: idOf(resource),
    band: "resource",
    caption: resource.danger ? `${resource.kind} · wide open` : resource.kind,
    label: resource.name,
    tone: resource.danger ? "open" : "plain",
  }));
  return {
    nodes: [...tools.map((tool) => toolNode(tool, name)), ...resources],
    edges: held.flatMap(({ resource, holders }) =>
      holders.map((from) => ({ from, to: idOf(resource), kind: "direct" as const }))
    ),
  };
}

function toolNode(tool: ToolView, name: Namer): GraphNode {
  const { ref, refusals, resources } = tool;
  const approval = alwaysAsks(tool);
  const isUnconfined = resources.some(({ kind }) => kind === "machine");
  const marks = [refusals.length > 0 && "refused", isUnconfined && "no sandbox", approval && "approval"].filter(
    Boolean,
  );
  const tone = refusals.length > 0 ? "refused" : isUnconfined ? "open" : approval ? "guarded" : "plain";
  return { id: ref, band: "tool", caption: ["tool", ...marks].join(" · "), label: name(ref), tone };
}
