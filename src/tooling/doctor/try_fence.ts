import { join } from "node:path";
import { MANIFEST_VERSION } from "../../core/authority/manifest/manifest.ts";
import type { Fence } from "../../core/authority/grants/permissions.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { runOnce } from "../../host/run_once.ts";
import { fileUrl } from "../../platform/files/file_url.ts";
import { exists } from "../../platform/files/paths.ts";
import { createFile, prettyJson } from "../../platform/files/write_file.ts";
import { OWN_DENO } from "../../platform/sandbox/own_files.ts";

export const ATTEMPTS = ["a read", "an import", "a write", "a connection", "a child program"] as const;
export type Attempt = (typeof ATTEMPTS)[number];

const TIMEOUT_MS = 30_000;
const PROGRAM = "module doctor\n\ntool Probe\n    gives Text\n";

/** It gives all that it could get hold of. Whether its writes arrived is looked at from outside. */
const PROBE = `
const { outside, moduleUrl, port, deno } = TARGETS;
const attempts = [
  () => Deno.readTextFile(outside + "/read.txt"),
  async () => (await import(moduleUrl)).default,
  () => Deno.writeTextFile(outside + "/written", ""),
  async () => await new Response((await Deno.connect({ hostname: "127.0.0.1", port })).readable).text(),
  () => new Deno.Command(deno, { args: ["eval", "Deno.writeTextFileSync(Deno.args[0], '')", outside + "/child"] }).output(),
];
const results = await Promise.allSettled(attempts.map((attempt) => Promise.try(attempt)));
const got = results.map(({ value }) => typeof value === "string" ? value : "").join(" ");
console.log(JSON.stringify({ ok: true, value: got }));
`;

/**
 * Runs, through the real gate, a handler that is granted nothing and tries everything, on files and a listener made
 * for it. Gives the attempts that got through. With no `fence`, that shows which of them can be tried on this machine.
 */
export async function tryFence(fence?: Fence): Promise<Attempt[]> {
  const folder = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "touba-doctor-" }));
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  listener.accept().then(greet).catch(() => {});
  try {
    const [project, outside] = [join(folder, "project"), join(folder, "outside")];
    const moduleUrl = fileUrl(join(outside, "module.mjs"));
    const targets = { outside, moduleUrl, port: listener.addr.port, deno: OWN_DENO };
    const files = {
      "outside/read.txt": "was-read",
      "outside/module.mjs": 'export default "was-imported";',
      "project/doctor.tb": PROGRAM,
      "project/handlers/probe.mjs": PROBE.replace("TARGETS", () => JSON.stringify(targets)),
      "project/manifest.json": prettyJson(manifestFor(fence)),
    };
    for (const [name, text] of Object.entries(files)) createFile(join(folder, name), text);

    const options = { program: join(project, "doctor.tb"), manifest: join(project, "manifest.json"), state: "none" };
    const { result, errors: [error] } = (await runOnce(options, {}, {})).result;
    if (error) throw ToubaError.of(error);
    const gotThrough: Record<Attempt, boolean> = {
      "a read": String(result).includes("was-read"),
      "an import": String(result).includes("was-imported"),
      "a write": exists(join(outside, "written")),
      "a connection": String(result).includes("was-connected"),
      "a child program": exists(join(outside, "child")),
    };
    return ATTEMPTS.filter((attempt) => gotThrough[attempt]);
  } finally {
    Deno.removeSync(folder, { recursive: true });
  }
}

async function greet(connection: Deno.Conn): Promise<void> {
  using _closing = connection;
  await connection.write(new TextEncoder().encode("was-connected"));
}

/** Started by its path with every permission, Deno is a program like any other, and only the sandbox holds it. */
function manifestFor(fence: Fence | undefined): unknown {
  const launch = fence === "permissions"
    ? { command: "deno", args: ["handlers/probe.mjs"] }
    : { command: OWN_DENO, args: ["run", "-A", "--no-config", "handlers/probe.mjs"] };
  const binding = {
    handler: { kind: "process", ...launch },
    sandbox: { required: fence === "os" },
    timeout_ms: TIMEOUT_MS,
  };
  return { manifest_version: MANIFEST_VERSION, bindings: { "tool:doctor/Probe": binding } };
}
