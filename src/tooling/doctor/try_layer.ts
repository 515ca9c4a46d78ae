import { join } from "node:path";
import type { Layer } from "../../core/authority/grants/permissions.ts";
import { fileUrl } from "../../platform/files/file_url.ts";
import { exists } from "../../platform/files/paths.ts";
import { createFile } from "../../platform/files/write_file.ts";
import { OWN_DENO } from "../../platform/sandbox/own_files.ts";
import { runProbe } from "./run_probe.ts";

export const ATTEMPTS = ["a read", "an import", "a write", "a connection", "a child program"] as const;
export type EscapeAttempt = (typeof ATTEMPTS)[number];

/** The probe returns everything that it managed to read. Its writes are checked from outside. */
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
 * Runs a handler that is granted nothing and tries everything, through the real gate, on files and a listener made for
 * it. Returns the attempts that got through. With no `layer`, that shows which attempts can work on this machine.
 */
export async function tryLayer(layer?: Layer): Promise<EscapeAttempt[]> {
  const outside = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "touba-doctor-" }));
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  listener.accept().then(greet).catch(() => {});
  try {
    createFile(join(outside, "read.txt"), "was-read");
    createFile(join(outside, "module.mjs"), 'export default "was-imported";');
    const moduleUrl = fileUrl(join(outside, "module.mjs"));
    const result = await runProbe(PROBE, { outside, moduleUrl, port: listener.addr.port, deno: OWN_DENO }, { layer });
    const gotThrough: Record<EscapeAttempt, boolean> = {
      "a read": result.includes("was-read"),
      "an import": result.includes("was-imported"),
      "a write": exists(join(outside, "written")),
      "a connection": result.includes("was-connected"),
      "a child program": exists(join(outside, "child")),
    };
    return ATTEMPTS.filter((attempt) => gotThrough[attempt]);
  } finally {
    Deno.removeSync(outside, { recursive: true });
  }
}

async function greet(connection: Deno.Conn): Promise<void> {
  using _closing = connection;
  await connection.write(new TextEncoder().encode("was-connected"));
}
