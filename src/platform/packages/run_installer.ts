import { dirname, join } from "node:path";
import type { Tool } from "../../core/air/model.ts";
import { MANIFEST_VERSION, parseManifest } from "../../core/authority/manifest/manifest.ts";
import { printableLine } from "../../core/errors/printable.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { exists } from "../files/paths.ts";
import { BoundProcess } from "../handlers/bound_process.ts";
import { CA_BUNDLE_VARIABLES, EXTRA_CA_VARIABLES } from "../sandbox/certificate_variables.ts";
import type { Bound } from "../sandbox/plan_sandbox.ts";
import { installerOf } from "./registries.ts";

const TIMEOUT_MS = 10 * 60 * 1000;
const SHOWN_LENGTH = 400;
const REF = "tool:packages/Install";

export interface InstallerJob {
  folder: string;
  args: string[];
  hosts: string[];
  code: string[];
  signal?: AbortSignal;
}

/**
 * Runs a server's `npm` or `uv` in the sandbox, since an install runs the package's own scripts. It can write one
 * folder and reach `hosts`, and it has none of the server's keys or scopes.
 */
export async function runInstaller(server: Bound, { folder, args, hosts, code, signal }: InstallerJob): Promise<void> {
  const grants = ["network", "filesystem_read", "filesystem_write", "process"];
  const env = [...EXTRA_CA_VARIABLES, ...CA_BUNDLE_VARIABLES];
  const written = {
    handler: { kind: "process", command: installerOf(server), args, cwd: folder, env },
    grants,
    sandbox: { code_paths: code.filter(exists), read_paths: [folder], write_paths: [folder], network_hosts: hosts },
  };
  const text = JSON.stringify({ manifest_version: MANIFEST_VERSION, bindings: { [REF]: written } });
  const manifest = parseManifest(text, join(dirname(folder), "installer.json"));
  const process = await BoundProcess.start({
    manifest,
    binding: manifest.value.bindings.get(REF)!,
    tool: { ...server.tool, ref: REF, requires: grants, secrets: [], memories: [] } as Tool,
    secrets: server.secrets,
    protectedPaths: server.protectedPaths,
    reservedVariables: new Set(),
  }, {});

  const stop = AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...signal ? [signal] : []]);
  stop.addEventListener("abort", () => process.kill());
  process.pipes.endInput();
  let said = "";
  const decoder = new TextDecoder();
  const keep = (chunk: Uint8Array): void => void (said = (said + decoder.decode(chunk)).slice(0, 8 * SHOWN_LENGTH));
  await process.drain({ stdout() {}, stderr: keep });
  signal?.throwIfAborted();
  if ((await process.exited).success) return;
  const words = server.secrets.current().guard.redact(said).replace(/\/\/[^/\s]*@/g, "//").replace(/\s+/g, " ");
  throw new ToubaError("McpPackageNotInstalled", `the install failed: ${printableLine(words.slice(0, SHOWN_LENGTH))}`, {
    help:
      "check the package's name and the network; one that needs a login must be installed by you, and started by its path",
  });
}
