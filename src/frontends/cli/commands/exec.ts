import { dirname, join, relative } from "node:path";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { RunService } from "../../../host/run_service.ts";
import { DEFAULT_STATE } from "../../../host/setup.ts";
import { absolutePath } from "../../../platform/files/absolute_path.ts";
import { exists, isFile, lineage } from "../../../platform/files/paths.ts";
import { MANIFEST_FILE, PROFILE_FILE } from "../../../tooling/mcp/adopt/gateway_folder.ts";
import { defineCommand } from "../command.ts";
import { runClient } from "../exec/run_client.ts";
import { report } from "../terminal.ts";

export default defineCommand({
  operands: ["NAME", "[ARGS...]"],
  flags: {
    "manifest": { value: "FILE", help: `The manifest that has the client (default ${MANIFEST_FILE})` },
    "secrets": { value: "FILE", help: `The profile that resolves secret handles (default: ${PROFILE_FILE} beside it)` },
    "state": { value: "FILE", help: `The journal (default: ${DEFAULT_STATE} beside it)` },
    "questions": {
      choices: ["ask", "refuse"],
      help: "What becomes of whatever needs a person (default: ask on a terminal, and refuse in CI or with none)",
    },
  },
  example: 'touba exec claude\ntouba exec claude -- -p "Fix the failing test."',
  async run([client, args], flags): Promise<number> {
    const manifest = flags.manifest ?? manifestHere();
    const profile = join(dirname(manifest), PROFILE_FILE);
    const service = await RunService.open({
      manifest,
      secrets: flags.secrets ?? (isFile(profile) ? profile : undefined),
      state: flags.state ?? join(dirname(manifest), DEFAULT_STATE),
    });
    try {
      const canAsk = flags.questions ? flags.questions === "ask" : Deno.stderr.isTerminal() && !Deno.env.get("CI");
      return await runClient(service, { client, args, canAsk, reserved: [absolutePath(profile)] });
    } finally {
      report(await service.close());
    }
  },
});

/** A manifest further up is named and not used, since a client may have left it in a subfolder of its project. */
function manifestHere(): string {
  if (exists(MANIFEST_FILE)) return MANIFEST_FILE;
  const above = lineage(Deno.cwd()).map((folder) => join(folder, MANIFEST_FILE)).filter(isFile);
  const [outermost] = above.sort((a, b) => a.length - b.length);
  throw new ToubaError("FileNotFound", `${MANIFEST_FILE} does not exist in this folder`, {
    help: outermost
      ? `to start the client here, add: --manifest ${relative(".", outermost)}`
      : "touba mcp adopt --write makes one, or name one with --manifest FILE",
  });
}
