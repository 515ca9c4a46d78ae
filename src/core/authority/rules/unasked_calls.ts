import type { Callable, Tool } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import { nameOf, placeOf } from "../../air/refs.ts";
import { unapprovedCalls } from "../../compiler/unapproved_calls.ts";
import type { Diagnostic } from "../../errors/diagnostic.ts";
import { uncalled } from "../grants/callers.ts";
import type { Manifest } from "../manifest/manifest.ts";

/**
 * Finds the tools that require `human_approval` but could be called without one, since that capability does not ask
 * anybody by itself. With no `entry`, every tool that nothing calls counts as an entry.
 */
export function unaskedCalls(
  program: Program,
  manifest: Manifest | undefined,
  entry?: Callable,
): { tool: Tool; warning: Diagnostic }[] {
  const entries = (entry ? [entry] : uncalled(program)).filter((callable) => callable.kind === "tool");
  const reached = entry && program.reachableFrom(entry);
  const calls = [
    ...entries.map((tool) => ({ tool, node: tool, way: "as an entry it is called" })),
    ...unapprovedCalls(program.air).filter(({ caller }) => reached?.includes(caller) ?? true)
      .map(({ tool, caller, node }) => ({ tool, node, way: `${nameOf(caller.ref)} can reach it` })),
  ];
  return calls.flatMap(({ tool, node, way }) => {
    const policy = manifest?.value.bindings.get(tool.ref)?.approval_policy;
    if (!tool.requires.includes("human_approval") || tool.approval || policy) return [];
    const warning: Diagnostic = {
      severity: "warning",
      code: "UnapprovedToolCall",
      message: `${nameOf(tool.ref)} requires human_approval, and ${way} with no approval`,
      help: "put human.approve in the tool, or an approval_policy in its binding",
      place: placeOf(node),
    };
    return [{ tool, warning }];
  });
}
