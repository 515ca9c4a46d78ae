import type { Tool } from "../../core/air/model.ts";
import type { Program } from "../../core/air/program.ts";
import { nameOf } from "../../core/air/refs.ts";
import type { Binding, Manifest } from "../../core/authority/manifest/manifest.ts";
import { serverOf } from "../../core/authority/servers/server_refs.ts";
import { JsonEditor } from "../../core/json/json_editor.ts";
import {
  draftRules,
  generateBinding,
  generateTrigger,
  type HandlerLayout,
  sdkHandler,
  secretScope,
} from "./generate_manifest.ts";

export interface CompletedManifest {
  text: string;
  added: string[];
  /** Authority that the program asks for and the manifest does not give. Only `grant` adds it. */
  withheld: string[];
  /** The manifest's entries for things that the program no longer has. Only a person may remove them. */
  leftover: string[];
}

/** One piece of authority that the manifest lacks, and the list that it belongs in. */
interface MissingGrant {
  owner: string;
  what: string;
  list: string[];
  item: unknown;
}

/**
 * Adds what a reviewed manifest lacks. A missing grant may have been revoked on purpose, so it is added only with
 * `grant`.
 */
export function completeManifest(
  program: Program,
  { value: manifest }: Manifest,
  text: string,
  { layout, grant }: { layout: HandlerLayout; grant: boolean },
): CompletedManifest {
  const editor = new JsonEditor(text);
  const added: string[] = [];
  const missing: MissingGrant[] = [];

  for (const tool of program.all("tool")) {
    const binding = manifest.bindings.get(tool.ref);
    if (!binding) {
      const generated = generateBinding(tool, sdkHandler(program, tool, layout));
      editor.add(["bindings", tool.ref], { ...generated, grants: [], secrets: [], memories: [] });
      added.push(`binding for ${tool.ref}`);
    }
    missing.push(...missingGrants(tool, binding));
  }
  for (const agent of program.all("agent")) {
    const scope = manifest.agent_secret_scopes.get(agent.ref) ?? [];
    for (const item of secretScope(program, agent).filter((handle) => !scope.includes(handle))) {
      missing.push({ owner: agent.ref, what: `secret ${item}`, list: ["agent_secret_scopes", agent.ref], item });
    }
  }
  for (const trigger of program.all("trigger").filter(({ ref }) => !manifest.triggers.has(ref))) {
    editor.add(["triggers", trigger.ref], generateTrigger(trigger));
    added.push(`${trigger.ref}, disabled`);
  }

  const withheld: string[] = [];
  // Several tools of one server may lack the same grant.
  const distinct = new Map(missing.map((each) => [JSON.stringify([each.list, each.item]), each]));
  for (const { owner, what, list, item } of distinct.values()) {
    if (grant) editor.append(list, item);
    (grant ? added : withheld).push(`${what} for ${owner}`);
  }
  // The rule is added only along with other changes, so that a complete manifest stays as it was reviewed.
  const { untrusted_data } = draftRules(program);
  if (untrusted_data && !manifest.untrusted_data && added.length > 0) {
    editor.add(["untrusted_data"], untrusted_data);
    added.push("the rule on untrusted data, since the program has an agent");
  }
  const leftover = [...manifest.bindings.keys(), ...manifest.agent_secret_scopes.keys(), ...manifest.triggers.keys()]
    .filter((ref) => !program.find(ref));
  return { text: editor.text, added, withheld, leftover };
}

function missingGrants(tool: Tool, binding: Binding | undefined): MissingGrant[] {
  // A tool of a server has what the server is granted.
  const server = binding && serverOf(binding);
  const holder = server === undefined ? ["bindings", tool.ref] : ["servers", server];
  const entry = (field: string, what: string, item: unknown): MissingGrant => {
    return { owner: tool.ref, what, list: [...holder, field], item };
  };
  const grants = tool.requires.filter((grant) => !binding?.grants.includes(grant));
  const handles = tool.secrets.filter((handle) => !binding?.secrets.includes(handle));
  const memories = tool.memories.map(({ memory_ref: ref, access }) => ({ ref, access }))
    .filter(({ ref, access }) => !binding?.memories.some((held) => held.ref === ref && held.access === access));
  return [
    ...grants.map((grant) => entry("grants", `grant ${grant}`, grant)),
    ...handles.map((handle) => entry("secrets", `secret ${handle}`, handle)),
    ...memories.map((memory) => entry("memories", `${memory.access} access to ${nameOf(memory.ref)}`, memory)),
  ];
}
