import { resolve } from "node:path";
import type { Tool } from "../../../core/air/model.ts";
import type { Program } from "../../../core/air/program.ts";
import { headerOf } from "../../../core/authority/grants/brokered_secrets.ts";
import {
  isUnconfined,
  type Layer,
  layersOf,
  type Needs,
  needsOf,
  remoteUrlOf,
  requiredCapabilities,
  UNCONFINED,
} from "../../../core/authority/grants/permissions.ts";
import { preflight } from "../../../core/authority/grants/preflight.ts";
import type { Binding, Manifest } from "../../../core/authority/manifest/manifest.ts";
import type { Condition } from "../../../core/authority/manifest/rule_schema.ts";
import { combinePolicies, type Policy, requiredRoles } from "../../../core/authority/rules/approval_policy.ts";
import { formatCondition } from "../../../core/authority/rules/rule_words.ts";
import { isFromPins } from "../../../core/authority/servers/server_refs.ts";
import { isResultTrusted, vouchesForResult } from "../../../core/authority/trust/untrusted_data.ts";
import { counted } from "../../../core/counted.ts";
import type { Code } from "../../../core/errors/codes.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { launchKey, needsKey } from "../../../platform/handlers/launch_key.ts";
import { checkSandbox } from "../../../platform/sandbox/plan_sandbox.ts";
import { type Cell, formatDuration, toned } from "../report.ts";
import { type Resource, resourcesOf } from "./resources.ts";

export interface Refusal {
  code: Code;
  message: string;
}

/** A tool as the gate would treat it, whoever calls. */
export interface ToolView {
  ref: string;
  binding: Binding | undefined;
  approval: Policy | null;
  /** The conditions under which no approval is asked. */
  unless: Condition[];
  isResultTrusted: boolean;
  /** A tool that is refused reaches nothing. */
  resources: Resource[];
  refusals: Refusal[];
  /** Grants and handles that the binding has and the tool does not ask for. They open nothing. */
  unused: string[];
}

/** The layers that one report has planned. The tools of a server share theirs, which is then planned only once. */
export type PlannedLayers = Map<string, Layer[]>;

export function viewTool(
  program: Program,
  tool: Tool,
  manifest: Manifest | undefined,
  planned: PlannedLayers,
): ToolView {
  const binding = manifest?.value.bindings.get(tool.ref);
  const refusals = manifest ? refusalsOf(program, manifest, tool, planned) : [];
  const asked = [...requiredCapabilities(tool), ...tool.secrets];
  return {
    ref: tool.ref,
    binding,
    ...approvalOf(tool.approval, binding),
    isResultTrusted: binding !== undefined && isResultTrusted(binding),
    resources: refusals.length > 0 ? [] : resourcesOf(tool, binding),
    refusals,
    unused: binding && binding.served === undefined
      ? [...binding.grants, ...binding.secrets].filter((each) => !asked.includes(each))
      : [],
  };
}

export function viewBinding(manifest: Manifest, ref: string, binding: Binding): ToolView {
  const refusals = refusalBy(() => planPortableLayers(manifest, { ...needsOf(binding), ref }, binding));
  const resources = refusals.length > 0 ? [] : resourcesOf(needsOf(binding), binding);
  return {
    ref,
    binding,
    ...approvalOf(null, binding),
    isResultTrusted: vouchesForResult(binding.trust),
    resources,
    refusals,
    unused: [],
  };
}

/** A call skips the approval only if every policy on it has a condition that exempts it. */
function approvalOf(own: Tool["approval"], binding: Binding | undefined): Pick<ToolView, "approval" | "unless"> {
  const policies = [binding, binding?.served || undefined].flatMap((each) => each?.approval_policy ?? []);
  const [first = [], second] = policies.map(({ unless = [] }) => unless);
  const unless = second ? first.flatMap((one) => second.map((other) => new Map([...one, ...other]))) : first;
  return { approval: combinePolicies(own, ...policies), unless: own ? [] : unless };
}

/** Runs one of the gate's own checks. */
export function refusalBy(check: () => unknown): Refusal[] {
  try {
    check();
    return [];
  } catch (thrown) {
    if (thrown instanceof ToubaError) return thrown.diagnostics;
    throw thrown;
  }
}

function refusalsOf(program: Program, manifest: Manifest, tool: Tool, planned: PlannedLayers): Refusal[] {
  const requester = { caller: undefined, agent: undefined };
  function planLayers(tool: Tool, binding: Binding): Layer[] {
    const key = launchKey(manifest, tool.ref, binding) + needsKey(tool);
    return planned.getOrInsertComputed(key, () => planPortableLayers(manifest, tool, binding));
  }
  return preflight({ program, manifest, planLayers }, tool, requester).refusals.flatMap((error) => error.diagnostics);
}

/** Makes only the checks that apply on any machine, since planning the whole sandbox would probe the OS sandbox. */
function planPortableLayers(manifest: Manifest, tool: Needs & { ref: string }, binding: Binding): Layer[] {
  if (remoteUrlOf(binding)) return [];
  const protectedPaths = { unreadable: [], unwritable: [resolve(manifest.file)] };
  return checkSandbox({ manifest, tool, binding, protectedPaths, reservedVariables: new Set() }).layers;
}

/** Whether every call waits for a person, and not only some. */
export function alwaysAsks({ approval, unless }: ToolView): boolean {
  return approval !== null && unless.length === 0;
}

export function describeBinding(view: ToolView): Cell {
  const { binding, unused } = view;
  if (!binding) return describeApproval(view);
  const { handler, effect_contract: contract } = binding;
  const effect = contract ? Object.values(contract).join(", retry ") : "undeclared";
  return [
    ...isUnconfined(binding) ? [toned("open", UNCONFINED)] : [],
    [handler.command, ...handler.args].map((word) => /^[^\s"]+$/.test(word) ? word : JSON.stringify(word)).join(" "),
    ...handler.cwd ? [`in ${handler.cwd}`] : [],
    ...handler.kind === "mcp" ? [isFromPins(binding) ? view.ref : `MCP tool ${handler.tool}`] : [],
    ...handler.variables.size > 0 ? [`sets ${[...handler.variables.keys()].join(", ")}`] : [],
    describeLayers(binding),
    ...binding.sandbox.git_writable ? [toned("open", "may write to .git")] : [],
    ...binding.secrets.filter((handle) => !unused.includes(handle)).map((handle) => describeSecret(binding, handle)),
    ...describeApproval(view),
    ...describeRules(binding),
    ...binding.served ? describeRules(binding.served) : [],
    ...describeTrust(view, binding),
    ...binding.logs ? ["its logs may be shown under a required lock"] : [],
    toned("muted", `effect ${effect}; timeout ${formatDuration(binding.timeout_ms)}`),
    ...unused.length > 0 ? [toned("muted", `granted and not required: ${unused.join(", ")}`)] : [],
  ];
}

function describeLayers(binding: Binding): Cell[number] {
  const layers = layersOf(binding);
  if (layers.length > 0) return `sandbox: ${layers.join(" and ")}`;
  return remoteUrlOf(binding) ? "remote: nothing runs on this machine" : toned("open", "no sandbox");
}

function describeSecret(binding: Binding, handle: string): string {
  const brokered = binding.brokered_secrets.get(handle);
  if (!brokered) return remoteUrlOf(binding) ? `${handle} is sent to the server` : `${handle} is injected`;
  const place = brokered.query === undefined ? `header ${headerOf(brokered)}` : `query key ${brokered.query}`;
  const requests = brokered.requests ? brokered.requests.join(", ") || "no request" : "any request";
  return `${handle} is brokered to ${brokered.hosts.join(", ")}, in the ${place} of ${requests}`;
}

function describeApproval({ approval, unless }: ToolView): Cell {
  if (!approval) return [];
  const asks = [unless.length > 0 ? "a call needs approval" : "each call needs approval", ...formatSigners(approval)];
  return [toned("guarded", asks.join(", ")), ...unless.map((condition) => `unless ${formatCondition(condition)}`)];
}

function describeRules({ payload_constraints, rate_limit, retry, approval_policy }: Binding): Cell {
  const lines: Cell = [];
  for (const [side, rules] of Object.entries(payload_constraints ?? {})) {
    for (const rule of rules) lines.push(`constrains ${side} ${formatCondition(new Map([rule]))}`);
  }
  if (rate_limit) {
    const { calls, sum, per } = rate_limit;
    const sums = Array.from(sum, ([path, most]) => `a sum of ${most} in ${path}`);
    const limits = calls === undefined ? sums : [counted(calls, "call"), ...sums];
    const shared = rate_limit.shared_as ? " for the whole server" : "";
    lines.push(
      `rate limit: ${limits.join(" and ")} per ${per}${shared}, then it ${approval_policy ? "asks" : "is refused"}`,
    );
  }
  if (retry) {
    const codes = retry.codes ? `, after ${retry.codes.join(", ")}` : "";
    lines.push(`up to ${counted(retry.attempts, "attempt")}, from ${formatDuration(retry.delay_ms)} apart${codes}`);
  }
  return lines;
}

function describeTrust({ isResultTrusted }: ToolView, { trust }: Binding): Cell {
  const { result, targets, allow = [] } = trust ?? {};
  const trusted = isResultTrusted
    ? `its result is trusted${result === "lookup" ? ", whoever chose its arguments" : ""}`
    : "its result stays untrusted: its server calls it open-world";
  return [
    ...vouchesForResult(trust) ? [trusted] : [],
    ...targets ? [`targets: ${targets.join(", ") || "none"}`] : [],
    ...allow.map((condition) => `lets untrusted data through when ${formatCondition(condition)}`),
  ];
}

/** What a policy asks of whoever signs. */
export function formatSigners(policy: Policy): string[] {
  const { exclude_signers = [], distinct_from, timeout_ms } = policy;
  return [
    ...requiredRoles(policy).map((role) => `role ${role}`),
    ...exclude_signers.map((signer) => `not ${signer}`),
    ...distinct_from ? [`distinct from ${distinct_from}`] : [],
    ...timeout_ms ? [`within ${formatDuration(timeout_ms)}`] : [],
  ];
}
