import { join } from "node:path";
import type { Layer } from "../../core/authority/grants/permissions.ts";
import { MANIFEST_VERSION } from "../../core/authority/manifest/manifest.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { runOnce } from "../../host/run_once.ts";
import { createFile, prettyJson } from "../../platform/files/write_file.ts";
import { OWN_DENO } from "../../platform/sandbox/own_files.ts";

const TIMEOUT_MS = 30_000;

interface Confinement {
  layer: Layer | undefined;
  /** The one host that it is granted. Without it, it is granted nothing. */
  host?: string;
}

/** Runs `code` as a handler through the real gate, with `targets` in place of TARGETS, and returns its result. */
export async function runProbe(code: string, targets: object, confinement: Confinement): Promise<string> {
  const project = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "touba-doctor-" }));
  try {
    const files = {
      "doctor.tb": `module doctor\n\ntool Probe\n    gives Text\n${confinement.host ? "    requires network\n" : ""}`,
      "handlers/probe.mjs": code.replace("TARGETS", () => JSON.stringify(targets)),
      "manifest.json": prettyJson(manifestFor(confinement)),
    };
    for (const [name, text] of Object.entries(files)) createFile(join(project, name), text);
    const options = { program: join(project, "doctor.tb"), manifest: join(project, "manifest.json"), state: "none" };
    const { result, errors: [error] } = (await runOnce(options, {}, {})).result;
    if (error) throw ToubaError.of(error);
    return String(result);
  } finally {
    Deno.removeSync(project, { recursive: true });
  }
}

/** For the OS layer, Deno is started by its path with every permission, so that only the sandbox confines it. */
function manifestFor({ layer, host }: Confinement): unknown {
  const launch = layer === "permissions"
    ? { command: "deno", args: ["handlers/probe.mjs"] }
    : { command: OWN_DENO, args: ["run", "-A", "--no-config", "handlers/probe.mjs"] };
  const binding = {
    handler: { kind: "process", ...launch },
    grants: host ? ["network"] : [],
    sandbox: { required: layer === "os", ...host && { network_hosts: [host] } },
    timeout_ms: TIMEOUT_MS,
  };
  return { manifest_version: MANIFEST_VERSION, bindings: { "tool:doctor/Probe": binding } };
}
