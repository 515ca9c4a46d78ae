import { flatten } from "../../../core/air/flatten.ts";
import type { Agent, Ref, Routine, Trigger } from "../../../core/air/model.ts";
import { isCallable, type Program, targetsOf } from "../../../core/air/program.ts";
import { moduleOf, nameOf } from "../../../core/air/refs.ts";
import type { Manifest } from "../../../core/authority/manifest/manifest.ts";
import { unaskedCalls } from "../../../core/authority/rules/unasked_calls.ts";
import { counted } from "../../../core/counted.ts";
import { type Cell, type Graph, type GraphEdge, type GraphNode, type InspectReport, toned } from "../report.ts";
import { formatResource } from "./resources.ts";
import { type CallRoute, isFallbackOnly, refusalOfCall, routesFrom } from "./routes.ts";
import { serversTable } from "./servers_table.ts";
import {
  describeTrigger,
  holdersOf,
  type Namer,
  namerOf,
  refusedRow,
  runFacts,
  toolGraph,
  toolsTable,
  warningsOf,
} from "./tool_sections.ts";
import { alwaysAsks, type PlannedLayers, type ToolView, viewTool } from "./tool_view.ts";
import { untrustedTable, untrustedWarnings } from "./untrusted_sections.ts";

/** A skill, strategy, agent or trigger, and where it leads. */
interface Caller {
  declaration: Routine | Agent | Trigger;
  routes: CallRoute[];
  /** A trigger that the manifest does not enable. */
  isOff: boolean;
}

interface Survey {
  program: Program;
  manifest: Manifest | undefined;
  tools: Map<Ref, ToolView>;
  callers: Caller[];
  name: Namer;
}

/** Who can reach which tool, and through it which host, path and secret. */
export function programReport(program: Program, manifest: Manifest | undefined): InspectReport {
  const planned: PlannedLayers = new Map();
  const tools = program.all("tool").map((tool) => viewTool(program, tool, manifest, planned));
  const callers = (["trigger", "strategy", "agent", "skill"] as const)
    .flatMap((kind) => program.all(kind))
    .map((declaration) => viewCaller(program, manifest, declaration));
  const name = namerOf([...tools, ...callers.map(({ declaration }) => declaration)].map(({ ref }) => ref));
  const survey = { program, manifest, tools: new Map(tools.map((tool) => [tool.ref, tool])), callers, name };
  const strays = [...manifest?.value.bindings.keys() ?? []].filter((ref) => !program.find(ref));
  return {
    kind: "Program",
    title: moduleOf(program.air.module_ref),
    facts: [
      ["declares", `${counted(tools.length, "tool")} and ${counted(callers.length, "caller")}`],
      ["manifest", manifest?.file ?? toned("muted", "none: pass --manifest to see what is granted")],
      ...runFacts(manifest, program.air.limits),
      ...strays.length > 0 ? [["bound, not declared", strays.join(", ")] as [string, string]] : [],
    ],
    warnings: warningsOf(tools, name, [
      ...refusedRoutes(survey),
      ...unaskedTools(survey),
      ...manifest ? untrustedWarnings(program, manifest, tools, name) : [],
    ]),
    graph: graphOf(survey),
    tables: [
      { heading: "Who can reach what", columns: ["Resource", "Through", "Reached by"], rows: resourceRows(survey) },
      ...manifest?.value.untrusted_data ? [untrustedTable(program, manifest, name)] : [],
      { heading: "Callers", columns: ["Caller", "Can call"], rows: callers.map((each) => callerRow(survey, each)) },
      ...manifest ? [serversTable(manifest)] : [],
      toolsTable(tools, name, manifest !== undefined),
    ],
  };
}

function viewCaller(program: Program, manifest: Manifest | undefined, declaration: Caller["declaration"]): Caller {
  if (isCallable(declaration)) return { declaration, routes: routesFrom(program, manifest, declaration), isOff: false };
  const { ref, target_ref } = declaration;
  const routes = routesFrom(program, manifest, program.callable(target_ref))
    .map((route) => ({ ...route, via: [target_ref, ...route.via] }));
  return { declaration, routes, isOff: manifest !== undefined && !manifest.value.triggers.get(ref)?.enabled };
}

/** Lists each refusal once, although every caller above the one at fault meets it too. */
function refusedRoutes({ callers, name }: Survey): Cell[][] {
  const rows = callers.flatMap(({ routes }) =>
    routes.flatMap(({ tool, refusal }) =>
      refusal ? [[`${tool} ${refusal.message}`, refusedRow(name(tool), refusal)] as const] : []
    )
  );
  return [...new Map(rows).values()];
}

function unaskedTools({ program, manifest, name }: Survey): Cell[][] {
  return unaskedCalls(program, manifest).map((
    { tool, warning },
  ) => [[name(tool.ref)], [toned("open", "unapproved")], [warning.message]]);
}

function resourceRows({ tools, callers, name }: Survey): Cell[][] {
  const ways = callers.filter(({ isOff }) => !isOff).flatMap(({ declaration: { ref }, routes }) =>
    routes.filter(({ refusal }) => !refusal).map(({ tool }) => ({ tool, ref }))
  );
  const waysTo = Map.groupBy(ways, ({ tool }) => tool);
  return holdersOf([...tools.values()]).map(({ resource, holders }) => {
    const reachers = new Set(holders.flatMap((tool) => waysTo.get(tool) ?? []).map(({ ref }) => name(ref)));
    const through = holders.map((ref) =>
      alwaysAsks(tools.get(ref)!) ? toned("guarded", `${name(ref)} (on approval)`) : name(ref)
    );
    return [[formatResource(resource)], through, [[...reachers].join(", ") || toned("muted", "only a direct call")]];
  });
}

function callerRow(survey: Survey, caller: Caller): Cell[] {
  const { tools, name } = survey;
  const calls = caller.routes.map(({ tool, via, needsFallback, refusal }) => {
    const { refusals: [stop = refusal] } = tools.get(tool)!;
    const way = `${name(tool)}${via.length > 0 ? ` via ${via.map(name).join(" > ")}` : ""}`;
    const text = needsFallback ? `${way}, after a failure` : way;
    if (stop) return toned("refused", `${text}: refused (${stop.code})`);
    return alwaysAsks(tools.get(tool)!)
      ? toned("guarded", `${text}, on approval`)
      : toned(caller.isOff ? "muted" : "plain", text);
  });
  const { kind, ref } = caller.declaration;
  const about = notesOn(survey, caller).map((note) => toned("muted", `  ${note}`));
  return [[`${kind} ${name(ref)}`, ...about], calls.length > 0 ? calls : [toned("muted", "no tool")]];
}

function notesOn({ manifest }: Survey, { declaration }: Caller): string[] {
  if (declaration.kind === "trigger") {
    const { on } = declaration;
    const event = on.kind === "schedule" ? `on schedule ${on.schedule}` : `on ${on.method} ${on.path}`;
    return manifest ? [event, ...describeTrigger(manifest, declaration.ref)] : [event];
  }
  if (declaration.kind !== "agent") return asksApproval(declaration) ? ["has an approval step"] : [];
  const scope = manifest?.value.agent_secret_scopes.get(declaration.ref)?.join(", ");
  const fixed = (declaration.fixed_arguments ?? []).map(({ target_ref, arguments: args }) =>
    `fixes ${args.map(({ name }) => name).join(", ")} of ${nameOf(target_ref)}`
  );
  const review = declaration.human_review === false ? ["never asks for a review"] : [];
  return [...manifest ? [`secret scope: ${scope || "empty"}`] : [], ...fixed, ...review];
}

function asksApproval(declaration: Caller["declaration"]): boolean {
  return "body" in declaration && flatten(declaration.body).some(({ kind }) => kind === "approval");
}

function graphOf(survey: Survey): Graph {
  const { callers, tools, name } = survey;
  const nodes = callers.map(({ declaration, routes, isOff }): GraphNode => {
    const mark = isOff ? " · disabled" : asksApproval(declaration) ? " · approval step" : "";
    const tone = isOff ? "muted" : mark ? "guarded" : "plain";
    const barred = routes.filter(({ refusal }) => refusal).map(({ tool }) => tool);
    const { ref, kind } = declaration;
    return { id: ref, band: "caller", caption: kind + mark, label: name(ref), tone, barred };
  });
  const below = toolGraph([...tools.values()], name);
  return {
    nodes: [...nodes, ...below.nodes],
    edges: [...callers.flatMap((caller) => edgesFrom(survey, caller)), ...below.edges],
  };
}

function edgesFrom({ program, manifest }: Survey, { declaration: caller }: Caller): GraphEdge[] {
  if (caller.kind === "trigger") return [{ from: caller.ref, to: caller.target_ref, kind: "direct" }];
  return [...new Set(targetsOf(caller))].map((ref) => program.callable(ref))
    .filter(({ kind }) => kind !== "function")
    .map((callee) => {
      const isRefused = refusalOfCall(manifest, caller, callee, caller.kind === "agent" ? caller : undefined);
      const kind = isRefused ? "refused" : isFallbackOnly(caller, callee.ref) ? "fallback" : "direct";
      return { from: caller.ref, to: callee.ref, kind };
    });
}
