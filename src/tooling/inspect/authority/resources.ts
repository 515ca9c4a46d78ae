import {
  effectivePermissions,
  isUnconfined,
  type Needs,
  remoteUrlOf,
  UNCONFINED,
} from "../../../core/authority/grants/permissions.ts";
import type { Binding } from "../../../core/authority/manifest/manifest.ts";
import { type Phrase, toned } from "../report.ts";

/** Something outside the program that a handler can touch. */
export interface Resource {
  kind: "machine" | "host" | "read" | "write" | "code" | "command" | "secret" | "variable" | "memory" | "capability";
  name: string;
  /** Why it is wide open, when it is. */
  danger?: string;
}

const THE_MACHINE: Resource = { kind: "machine", name: "everything", danger: `it ${UNCONFINED}` };
const ANY_HOST: Resource = {
  kind: "host",
  name: "any host",
  danger: "it can reach any host: no sandbox.network_hosts is set",
};
const ANY_PROGRAM: Resource = {
  kind: "command",
  name: "any program",
  danger: "it can start any program: no sandbox.commands is set",
};

/** With no binding, all that is known is what the tool asks for. */
export function resourcesOf(needs: Needs, binding: Binding | undefined): Resource[] {
  const { requires, secrets, memories } = needs;
  const unnamed = requires.filter((each) => !/^(secret|memory|human)_/.test(each));
  const all = [
    ...binding ? scopesOf(needs, binding) : named("capability", unnamed),
    ...named("secret", secrets),
    ...named("variable", binding?.handler.env),
    ...named("memory", memories.map(({ memory_ref, access }) => `${memory_ref.replace("memory:", "")} (${access})`)),
  ];
  return [...new Map(all.map((resource) => [idOf(resource), resource])).values()];
}

function scopesOf(needs: Needs, binding: Binding): Resource[] {
  const url = remoteUrlOf(binding);
  if (url) return named("host", [new URL(url).host]);
  const { layers, network_hosts, commands, read_paths, write_paths, code_paths } = effectivePermissions(needs, binding);
  if (layers.length === 0) return [THE_MACHINE];
  return [
    ...isUnconfined(binding) && commands.length > 0 ? [THE_MACHINE] : [],
    ...network_hosts === "any" ? [ANY_HOST] : named("host", network_hosts),
    ...named("read", read_paths),
    ...named("write", write_paths),
    ...named("code", code_paths),
    ...commands === "any" ? [ANY_PROGRAM] : named("command", commands),
  ];
}

function named(kind: Resource["kind"], names: string[] = []): Resource[] {
  return names.map((name) => ({ kind, name }));
}

/** The id marks wide-open resources, so that a host literally named "any host" is not confused with one. */
export function idOf({ kind, name, danger }: Resource): string {
  return `${kind} ${danger ? "*" : "="}${name}`;
}

export function formatResource({ kind, name, danger }: Resource): Phrase {
  if (!danger) return toned("plain", `${kind} ${name}`);
  return toned("open", `${kind === "machine" ? "the whole machine" : name} (wide open)`);
}
