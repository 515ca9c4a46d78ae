import { type Manifest, parseManifest } from "../../../core/authority/manifest/manifest.ts";
import { readText } from "../../../platform/files/read_text.ts";
import type { GatewayOptions } from "../../mcp/serve/operator.ts";
import type { Flags, FlagValues } from "../command.ts";

/** For the commands that serve MCP clients. */
export const GATEWAY_FLAGS = {
  "server": { value: "NAME", repeats: true, help: "Which of the manifest's servers to offer (default: all)" },
  "approval-wait-ms": { value: "N", atLeast: 0, help: "How long an MCP call stays open for a person (default 45000)" },
  "start-untrusted": { help: "Take each MCP client to have read untrusted data already" },
} as const satisfies Flags;

export function gatewayOptions(
  flags: FlagValues<typeof GATEWAY_FLAGS>,
): Pick<GatewayOptions, "servers" | "approvalWaitMs" | "startUntrusted"> {
  return { servers: flags.server, approvalWaitMs: flags["approval-wait-ms"], startUntrusted: flags["start-untrusted"] };
}

/** For the commands that start a manifest's servers outside any run. */
export const SERVER_FLAGS = {
  "manifest": { value: "FILE", help: "The manifest that has the servers (default touba.manifest.json)" },
  "secrets": { value: "FILE", help: "The profile that resolves their secret handles" },
  "identity": { value: "NAME", help: "Whose own keys and login to use, where each identity has them" },
} as const satisfies Flags;

/** Reads the manifest without its pins, which may be missing or damaged. */
export function readManifest({ manifest = "touba.manifest.json" }: FlagValues<typeof SERVER_FLAGS>): Manifest {
  return parseManifest(readText(manifest), manifest);
}
