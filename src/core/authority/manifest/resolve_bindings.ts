import type { Ref } from "../../air/model.ts";
import { nameOf } from "../../air/refs.ts";
import { nearest } from "../../errors/nearest.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { isSame } from "../../json/is_same.ts";
import type { JsonPath } from "../../json/path.ts";
import { serverBinding } from "../servers/server_binding.ts";
import { serverOf } from "../servers/server_refs.ts";
import { type Binding, type BindingToServer, LAUNCH_KEYS, PROCESS_KEYS, type WrittenBinding } from "./binding.ts";
import type { Manifest, WrittenManifest } from "./manifest.ts";
import { entryFor } from "./servers.ts";

/**
 * Normalises every binding to one shape, so that no other code needs to know how it was written. An `mcp` handler that
 * names a server takes on that server's process and rules. An inline one already has that shape, with an unnamed
 * server.
 */
export function resolveBindings(written: WrittenManifest): Manifest {
  const bindings = new Map<Ref, Binding>();
  for (const [ref, binding] of written.value.bindings) {
    bindings.set(ref, namesServer(binding) ? throughServer(written, ref, binding) : binding);
  }

  /** Points an error about an inherited key at the server, where that key is written. */
  function writtenAt(path: JsonPath): JsonPath {
    const [top, ref, field = "", key = ""] = path;
    const binding = top === "bindings" ? bindings.get(ref as Ref) : undefined;
    const server = binding && serverOf(binding);
    const isInherited = field in PROCESS_KEYS || (field === "handler" && key in LAUNCH_KEYS);
    return server !== undefined && isInherited ? ["servers", server, ...path.slice(2)] : path;
  }

  return {
    ...written,
    value: { ...written.value, bindings },
    placeOf: (path, part) => written.placeOf(writtenAt(path), part),
  };
}

function namesServer(binding: WrittenBinding): binding is BindingToServer {
  return "server" in binding.handler;
}

/** Merges a binding with its server's rules for the tool. The binding can add restrictions, but cannot remove any. */
function throughServer({ value: { servers }, placeOf }: WrittenManifest, ref: Ref, own: BindingToServer): Binding {
  const invalid = (message: string, help: string, ...path: string[]): ToubaError =>
    new ToubaError("InvalidToolBindingManifest", `the binding of ${nameOf(ref)} ${message}`, {
      help,
      place: placeOf(["bindings", ref, ...path]),
    });
  const { server: name, tool, wire } = own.handler;
  const server = servers.get(name);
  if (!server) {
    const near = nearest(name, servers.keys());
    const help = near ? `did you mean "${near}"?` : 'add the server under "servers"';
    throw invalid("names a server that the manifest does not have", help, "handler", "server");
  }
  const entry = entryFor(server, tool);
  const served = serverBinding(name, server, tool, entry);
  if (own.effect_contract && served.effect_contract && !isSame(own.effect_contract, served.effect_contract)) {
    const message = `and the server ${name} give ${tool} different effect contracts`;
    throw invalid(message, "remove one of the two", "effect_contract");
  }
  const effect_contract = served.effect_contract ?? own.effect_contract;
  const least = (key: "timeout_ms" | "max_payload_bytes"): number =>
    Math.min(own[key] ?? served[key], entry?.[key] ?? server[key] ?? Infinity);
  const results = [own.trust?.result, served.trust?.result];
  const result = (["untrusted", "trusted", "lookup"] as const).find((strictest) => results.includes(strictest));
  return {
    ...served,
    handler: { ...served.handler, wire },
    timeout_ms: least("timeout_ms"),
    max_payload_bytes: least("max_payload_bytes"),
    effect_contract,
    retry: own.retry ?? served.retry,
    // These rules use the program's field names. The server's rules, kept in `served`, use the server's names.
    payload_constraints: own.payload_constraints,
    approval_policy: own.approval_policy,
    rate_limit: own.rate_limit,
    trust: result ? { ...own.trust, result } : own.trust,
    served: entry !== undefined && { ...served, effect_contract },
  };
}
