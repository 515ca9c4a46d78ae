/** How an approval is remembered: as a condition in the manifest's own language, which the approver sees beforehand. */

import type { Program } from "../../air/program.ts";
import { nameOf } from "../../air/refs.ts";
import { isSame } from "../../json/is_same.ts";
import type { Manifest } from "../manifest/manifest.ts";
import type { PayloadRule } from "../manifest/rule_schema.ts";
import type { Caller } from "../request.ts";
import { isFeatureTool, isFromPins, mcpHandlerOf } from "../servers/server_refs.ts";
import { hasSideEffects } from "../trust/untrusted_data.ts";
import { combinePolicies, needsNamedSigner, type Policy, requiredRoles } from "./approval_policy.ts";
import { payloadOptionsOf } from "./constraints.ts";
import { type Parameter, parametersOf } from "./parameters.ts";
import { anyHolds, type PayloadOptions } from "./payload_constraints.ts";
import { ABSENT, valuesAt } from "./payload_paths.ts";
import { hostOf, kindOfName, MAX_DEPTH, type PlaceArgument, placesIn } from "./places.ts";
import { formatCondition } from "./rule_words.ts";
import type { RuledCall } from "./ruled_calls.ts";

export const REMEMBER_SCOPES = ["conversation", "always"] as const;
export type RememberScope = (typeof REMEMBER_SCOPES)[number];

/** A `Condition` as the manifest writes it. */
export type WrittenCondition = Record<string, PayloadRule>;

/** Anyone can have an address at these providers, so the domain says nothing of who reads the mail. */
const PUBLIC_MAILBOX = new RegExp(
  "@(gmail|googlemail|outlook|hotmail|live|msn|yahoo|ymail|aol|icloud|me|mac|proton|protonmail|pm|gmx|web|mail|" +
    String.raw`yandex|zoho|fastmail|tuta|tutanota|qq|163|126|naver|orange|free|laposte)(\.[a-z]{2,3}){1,2}$`,
  "i",
);

/** A tool with more arguments and fields than this is approved one call at a time. */
const MAX_PARAMETERS = 2000;

export interface Rememberable {
  /** The tool's ref. For a host, it is the manifest key of whatever tried to connect, such as `servers.fetch`. */
  subject: string;
  condition: WrittenCondition;
  /** The lists of the manifest that `always` adds it to. */
  lists: ("unless" | "allow" | "network_hosts")[];
  /** For how long it may be remembered. */
  scopes: RememberScope[];
}

/** An approval that was remembered for a conversation, with the policy under which it was given. */
export interface Remembered extends Rememberable {
  policy: Policy;
}

export interface Setting {
  program: Program;
  caller: Caller;
  /** A lock covers the manifest, so nothing may be added to it. */
  isLocked: boolean;
}

/**
 * `always` is not offered for a policy that names signers. It would lift the policy for everyone, which is more than
 * one signer may do.
 */
export function scopesFor({ caller, isLocked }: Omit<Setting, "program">, policy: Policy): RememberScope[] {
  return REMEMBER_SCOPES.filter((scope) =>
    scope === "conversation" ? caller.conversation !== undefined : !isLocked && !namesSigners(policy)
  );
}

/** Builds the narrowest useful condition to remember: this tool, at the places that this call names. */
export function offerFor(
  manifest: Manifest,
  call: RuledCall,
  policy: Policy,
  setting: Setting,
): Rememberable | undefined {
  const { tool, binding, args } = call;
  const { untrusted_data } = manifest.value;
  // If `untrusted_data` names its own signers, only an approval that met that policy can exempt later calls from it.
  const liftsTrust = untrusted_data?.action === "ask" && hasSideEffects(binding) &&
    isSame(combinePolicies(policy, untrusted_data.approval_policy), combinePolicies(policy, {}));
  const lists = [...binding.approval_policy ? ["unless" as const] : [], ...liftsTrust ? ["allow" as const] : []];
  const name = mcpHandlerOf(binding)?.tool;
  const hasOwnEntry = !isFromPins(binding) || (!isFeatureTool(name) && !name!.includes("*"));
  const scopes = scopesFor(setting, policy).filter((scope) => scope !== "always" || hasOwnEntry);
  const condition = conditionFor(setting.program, call, payloadOptionsOf(manifest, binding));
  if (!condition) return undefined;
  const holds = anyHolds([new Map(Object.entries(condition))], args, payloadOptionsOf(manifest, binding));
  return holds && lists.length > 0 && scopes.length > 0 ? { subject: tool.ref, condition, lists, scopes } : undefined;
}

/** Whether a remembered approval covers a call that would otherwise need one under `policy`. */
export function covers(
  manifest: Manifest,
  remembered: Remembered,
  { binding, args }: RuledCall,
  policy: Policy,
  isExposed: boolean,
): boolean {
  if (isExposed && !remembered.lists.includes("allow")) return false;
  if (namesSigners(policy) && !isSame(policy, remembered.policy)) return false;
  return anyHolds([new Map(Object.entries(remembered.condition))], args, payloadOptionsOf(manifest, binding));
}

/** Such as `write_file, when path under ["/srv/notes"], even if untrusted data chose the call`. */
export function describeRememberable({ subject, condition, lists }: Rememberable): string {
  if (lists.includes("network_hosts")) {
    return `${subject.slice(subject.indexOf(".") + 1)} may reach ${condition.host!.hosts![0]}`;
  }
  const when = formatCondition(new Map(Object.entries(condition)));
  return `${nameOf(subject)}, when ${when}${lists.includes("allow") ? ", even if untrusted data chose the call" : ""}`;
}

export function namesSigners(policy: Policy): boolean {
  return requiredRoles(policy).length > 0 || needsNamedSigner(policy);
}

function conditionFor(
  program: Program,
  { tool, args }: RuledCall,
  reading: PayloadOptions,
): WrittenCondition | undefined {
  const places = placesIn(args, reading.isPlainJson ?? false);
  const condition = new Map(places.map((place) => {
    const rule = ruleFor(place);
    // An ambiguous address matches no `hosts` rule, so its exact text is remembered instead.
    const holds = anyHolds([new Map([[place.path, rule]])], args, reading);
    return [place.path, holds ? rule : { allowed_values: [...new Set(place.values)] }];
  }));
  const isLeftOut = (path: string): boolean => valuesAt(args, path, reading.isPlainJson ?? false).includes(ABSENT);
  let visited = 0;
  /** A place that this call leaves out, such as `cc`, must not be unrestricted in later calls. */
  function restrict(parameter: Parameter, above: string[], isInPlace: boolean): void {
    if (++visited > MAX_PARAMETERS || parameter.kind === "boolean") return;
    const steps = [...above, parameter.name];
    const path = steps.join(".") + ".*".repeat(parameter.lists);
    const kind = kindOfName(parameter.name) ?? (isInPlace ? "name" : undefined);
    const isMissingPlace = kind !== undefined && kind !== "content" && isLeftOut(path);
    const fields = parameter.fields();
    for (const field of steps.length < MAX_DEPTH ? fields : []) restrict(field, steps, isMissingPlace);
    if (!isMissingPlace || fields.length > 0) return;
    const word = kind === "host" ? "hosts" : "under";
    const isLikeOthers = kind !== "name" && parameter.kind === "text";
    const alike = isLikeOthers ? [...new Set([...condition.values()].flatMap((rule) => rule[word] ?? []))] : [];
    const rule = condition.get(path) ?? (alike.length > 0 ? { [word]: alike } : { allowed_values: [] });
    condition.set(path, { optional: true, ...rule });
  }
  for (const parameter of parametersOf(program, tool)) restrict(parameter, [], false);
  return visited > MAX_PARAMETERS ? undefined : Object.fromEntries(condition);
}

function ruleFor({ kind, values }: PlaceArgument): PayloadRule {
  const each = (of: (text: string) => string): string[] => [...new Set(values.map((value) => of(String(value))))];
  if (kind === "name" || values.some((value) => PUBLIC_MAILBOX.test(String(value)))) {
    return { allowed_values: [...new Set(values)] };
  }
  if (kind === "host") return { hosts: each((text) => hostOf(text) ?? text) };
  return { under: each((path) => kind === "folder" ? path : folderOf(path)) };
}

/**
 * The folder to remember for a file. A file directly in the root or a home folder stands for itself, since those
 * folders are too much to offer.
 */
function folderOf(path: string): string {
  const folder = path.replace(/\/?[^/]*\/?$/, "");
  if (folder === "") return path.startsWith("/") ? path : ".";
  return /^(~|\/root|\/(home|Users)(\/[^/]+)?)$/.test(folder) ? path : folder;
}
