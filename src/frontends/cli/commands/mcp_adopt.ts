import { printableLine } from "../../../core/errors/printable.ts";
import { adopt } from "../../../tooling/mcp/adopt/adopt.ts";
import { readClientConfig } from "../../../tooling/mcp/adopt/client_config.ts";
import { describeAdoption } from "../../../tooling/mcp/adopt/describe_adoption.ts";
import { GatewayFolder, MANIFEST_FILE, PROFILE_FILE } from "../../../tooling/mcp/adopt/gateway_folder.ts";
import { planAdoption } from "../../../tooling/mcp/adopt/plan_adoption.ts";
import { undo } from "../../../tooling/mcp/adopt/undo.ts";
import { defineCommand } from "../command.ts";
import { onInterrupt } from "../running/on_interrupt.ts";
import { note, print, table } from "../terminal.ts";

export default defineCommand({
  operands: ["CONFIG"],
  flags: {
    "write": { help: "Pin the servers, write Touba's files in this folder, and rewrite the entries" },
    "undo": { help: "Put the entries back as they were" },
  },
  example: "touba mcp adopt .mcp.json --write",
  async run([file], flags): Promise<number> {
    if (flags.undo) {
      print(printableLine(`restored ${(await undo(file)).join(", ") || "nothing"} in ${file}`));
      note(`Restart the client. ${MANIFEST_FILE}, its pins and .touba/, which has copies of the keys, are still here.`);
      return 0;
    }
    const folder = new GatewayFolder();
    const plan = planAdoption(readClientConfig(file), folder);
    if (flags.write) await adopt(file, folder, plan.moves, onInterrupt());
    for (const { heading, rows } of describeAdoption(plan, folder.handles)) print(`${heading}\n${table(rows, "  ")}\n`);

    const count = plan.moves.filter(({ error }) => !error).length;
    const servers = `${count} of ${plan.moves.length + plan.skipped.length} servers`;
    if (!flags.write) {
      note(
        `Nothing was started or changed. With --write, ${servers} go through Touba, by ${MANIFEST_FILE}, its pins and ${PROFILE_FILE} in this folder.`,
      );
    } else if (count > 0) {
      note(`${servers} now go through Touba. Review ${MANIFEST_FILE}, and restart the client.`);
      note("touba console shows their calls and what waits for you. --undo puts the entries back.");
    }
    return [...plan.moves, ...plan.skipped].some(({ error }) => error) ? 1 : 0;
  },
});
