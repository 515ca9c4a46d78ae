/** A report's sections on untrusted data: where it can reach a call with side effects, and what guards that call. */

import type { Tool } from "../../../core/air/model.ts";
import type { Program } from "../../../core/air/program.ts";
import { uncalled } from "../../../core/authority/grants/callers.ts";
import type { Binding, Manifest } from "../../../core/authority/manifest/manifest.ts";
import type { Condition } from "../../../core/authority/manifest/rule_schema.ts";
import { combinePolicies } from "../../../core/authority/rules/approval_policy.ts";
import { stepsOf } from "../../../core/authority/rules/payload_paths.ts";
import { formatCondition } from "../../../core/authority/rules/rule_words.ts";
import { isServerTool } from "../../../core/authority/servers/server_refs.ts";
import { sourcesOf } from "../../../core/authority/trust/labels.ts";
import {
  checkInputsExist,
  describeSource,
  hasSideEffects,
  inputsNotTaken,
  resultLabel,
} from "../../../core/authority/trust/untrusted_data.ts";
import { type Cell, type Table, toned } from "../report.ts";
import { type Namer, refusedRow } from "./tool_sections.ts";
import { formatSigners, refusalBy, type ToolView } from "./tool_view.ts";
import { untrustedPaths } from "./untrusted_paths.ts";

const MAX_SOURCES_SHOWN = 6;

export function untrustedWarnings(
  program: Program | undefined,
  manifest: Manifest,
  tools: ToolView[],
  name: Namer,
): Cell[][] {
  const row = (ref: string, is: string, why: string): Cell[] => [[name(ref)], [toned("open", is)], [why]];
  const inputs = program ? refusalBy(() => checkInputsExist(program, manifest)) : [];
  const rows = inputs.map((refusal) => refusedRow("every run", refusal));
  for (const input of program && rows.length === 0 ? inputsNotTaken(manifest, uncalled(program)) : []) {
    const why = `only what others call takes ${input}, and untrusted_data.inputs marks the inputs of an entry alone`;
    rows.push([["every run"], [toned("open", "unguarded")], [why]]);
  }
  for (const { ref, binding, resources } of tools) {
    if (!binding) continue;
    const { targets = [] } = binding.trust ?? {};
    if (!manifest.value.untrusted_data) {
      if (binding.trust) rows.push(row(ref, "unguarded", "its trust does nothing: the manifest has no untrusted_data"));
      continue;
    }
    const reachesAnyHost = resources.some(({ kind, danger }) => danger && (kind === "host" || kind === "machine"));
    if (reachesAnyHost && targets.length === 0) {
      const why = hasSideEffects(binding) && !binding.trust?.targets
        ? "so every argument counts"
        : "so untrusted data may choose its arguments";
      rows.push(row(ref, "a way out", `it can reach any host and names no trust.targets, ${why}`));
    }
  }
  return rows;
}

/** Each path through the program, and for the tools of servers the one path that an MCP client opens. */
export function untrustedTable(program: Program, manifest: Manifest, name: Namer): Table {
  const bindingOf = (tool: Tool): Binding => manifest.value.bindings.get(tool.ref)!;
  const row = (from: Cell, through: string, tool: Tool, targets: string[] | undefined): Cell[] => [
    from,
    [through],
    [`${name(tool.ref)}: ${targets ? targets.join(", ") || "the call itself" : "any argument"}`],
    describeGuard(manifest, tool, bindingOf(tool), targets),
  ];
  const lookupRow = (cells: Cell[]): Cell[] => cells.with(-1, [toned("open", "a lookup: its result is trusted")]);
  const ofProgram = untrustedPaths(program, manifest).map(({ source, via, tool, targets, isLookup }) => {
    const cells = row([describeSource(source)], via.map(name).join(" > ") || "a direct call", tool, targets);
    return isLookup ? lookupRow(cells) : cells;
  });

  const served = program.all("tool").filter(isServerTool);
  const sources = served.flatMap((tool) => sourcesOf(resultLabel(tool, bindingOf(tool), undefined))).map(
    describeSource,
  );
  const shown = sources.length > MAX_SOURCES_SHOWN ? [`any of ${sources.length} untrusted results`] : sources;
  const ofServers = served.filter((tool) => hasSideEffects(bindingOf(tool))).map((tool) => {
    const targets = bindingOf(tool).trust?.targets;
    return row(
      shown.length > 0 ? shown : ["the client's own tools"],
      "the MCP client",
      tool,
      targets,
    );
  });
  const rows = [...ofProgram, ...ofServers];
  return {
    heading: "Where untrusted data can reach a call with side effects",
    columns: ["From", "Through", "To", "Guard"],
    rows: rows.length > 0 ? rows : [[[toned("muted", "nowhere")], [], [], []]],
  };
}

function describeGuard(
  { value: { untrusted_data } }: Manifest,
  tool: Tool,
  binding: Binding,
  targets: string[] = [],
): Cell {
  const lifts = (condition: Condition): boolean =>
    targets.length === 0 || targets.some((each) => bearsOn(condition, each));
  const signers = formatSigners(combinePolicies(tool.approval, untrusted_data!.approval_policy) ?? {});
  return [
    untrusted_data!.action === "ask" ? toned("guarded", ["asks", ...signers].join(", ")) : toned("refused", "refused"),
    ...binding.trust?.allow?.filter(lifts).map((condition) => `unless ${formatCondition(condition)}`) ?? [],
  ];
}

function bearsOn(condition: Condition, target: string): boolean {
  const named = (path: string): string =>
    stepsOf(path).filter((step) => step !== "*").map((step) => `${step}.`).join("");
  return condition.keys().some((path) =>
    named(path).startsWith(named(target)) || named(target).startsWith(named(path))
  );
}
