import type { Fields, Tool } from "../../air/model.ts";
import type { Program } from "../../air/program.ts";
import type { Binding } from "../manifest/manifest.ts";
import { onlyBrowses } from "../servers/feature_rules.ts";
import { asServed } from "../servers/served_tool.ts";
import { isFeatureTool, mcpHandlerOf } from "../servers/server_refs.ts";
import { signatureOf } from "../servers/wire_signature.ts";
import type { Label } from "../trust/labels.ts";

/** A call as one binding's rules see it. */
export interface RuledCall {
  tool: Tool;
  binding: Binding;
  args: Fields;
  label: Label;
}

/**
 * The views of a call that approvals, rate limits and `trust` must each allow. A program's call to a server's tool has
 * a second view, for the server's rules, with the arguments as the server gets them. Listing resources has none.
 */
export function ruledCalls(program: Program, call: RuledCall): RuledCall[] {
  const { tool, binding, args, label } = call;
  const handler = mcpHandlerOf(binding);
  if (isFeatureTool(handler?.pinned?.name) && onlyBrowses(args.method)) return [];
  if (!binding.served) return [call];
  const signature = signatureOf(program, tool, handler!);
  return [call, {
    tool: asServed(tool, binding),
    binding: binding.served,
    args: signature.encodeArguments(args) as Fields,
    label: signature.encodeLabel(label),
  }];
}
