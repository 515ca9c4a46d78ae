import { asToubaError } from "../../../core/errors/as_touba_error.ts";
import { printableLine } from "../../../core/errors/printable.ts";
import { ToubaError } from "../../../core/errors/touba_error.ts";
import { isWithin } from "../../../platform/files/paths.ts";
import { adopt, requireSandbox } from "../../../tooling/mcp/adopt/adopt.ts";
import { type ClientConfig, findConfigFiles, readClientConfig } from "../../../tooling/mcp/adopt/client_config.ts";
import { adoptClients } from "../../../tooling/mcp/adopt/client_entry.ts";
import { describeAdoption } from "../../../tooling/mcp/adopt/describe_adoption.ts";
import { GatewayFolder, MANIFEST_FILE, PROFILE_FILE } from "../../../tooling/mcp/adopt/gateway_folder.ts";
import { planAdoption } from "../../../tooling/mcp/adopt/plan_adoption.ts";
import { adoptedFiles, undo } from "../../../tooling/mcp/adopt/undo.ts";
import { defineCommand } from "../command.ts";
import { onInterrupt } from "../running/on_interrupt.ts";
import { note, print, report, table } from "../terminal.ts";

export default defineCommand({
  operands: ["[CONFIG]"],
  flags: {
    "write": { help: "Install and pin the servers, write Touba's files in this folder, and rewrite the entries" },
    "unconfined": { help: "Run every server outside the sandbox, with all that this user can do" },
    "undo": { help: "Put the entries back as they were" },
  },
  example: "touba mcp adopt .mcp.json --write",
  async run([file], flags): Promise<number> {
    if (flags.undo) return await undoFiles(file === undefined ? adoptedFiles() : [file]);
    const { configs, isWhole } = file === undefined
      ? foundConfigs()
      : { configs: [readClientConfig(file)], isWhole: true };
    if (configs.every(({ entries }) => entries.length === 0)) {
      const message = file === undefined
        ? "no client's configuration lists an MCP server"
        : `${file} lists no MCP server`;
      const help = 'name the file that has "mcpServers", "servers", "mcp" or [mcp_servers.NAME]';
      throw new ToubaError("InvalidMcpClientConfig", message, {
        help,
        place: file === undefined ? undefined : { file },
      });
    }
    const folder = new GatewayFolder();
    const plan = planAdoption(configs, folder, flags.unconfined);
    requireSandbox(plan);
    if (flags.write) await adopt(plan, folder, onInterrupt());
    for (const { heading, rows } of describeAdoption(plan, folder)) {
      print(rows.length > 0 ? `${heading}\n${table(rows, "  ")}\n` : `${heading}\n`);
    }

    const count = plan.moves.filter(({ error }) => !error).length;
    const servers = `${count} of ${plan.moves.length + plan.skipped.length} servers`;
    if (folder.isNew && count > 0) note("The new manifest has the journal erase the values of calls after 7 days.");
    if (!flags.write) {
      note(
        `Nothing was started or changed. With --write, ${servers} go through Touba, by ${MANIFEST_FILE}, its pins and ${PROFILE_FILE} in this folder.`,
      );
    } else if (count > 0) {
      if (!folder.hasUntrustedDataRule) note("The rule on untrusted data is now on for the whole manifest.");
      note(`${servers} now go through Touba. Review ${MANIFEST_FILE}, and restart the client.`);
      note("touba console shows their calls and what waits for you. --undo puts the entries back.");
      for (const name of adoptClients(plan.moves.filter(({ error }) => !error).map(({ config }) => config.client))) {
        note(`To hold ${name}'s own shell to the manifest too, start it here with: touba exec ${name}`);
      }
    }
    return isWhole && ![...plan.moves, ...plan.skipped].some(({ error }) => error) ? 0 : 1;
  },
});

/**
 * Reads this project's and this user's configurations. An unreadable file is reported, and does not stop the others.
 */
function foundConfigs(): { configs: ClientConfig[]; isWhole: boolean } {
  const files = findConfigFiles();
  const read = files.flatMap((file) => {
    try {
      const config = readClientConfig(file);
      const entries = config.entries.filter(({ project }) => project === undefined || isWithin(project, Deno.cwd()));
      return [{ ...config, entries }];
    } catch (thrown) {
      report(asToubaError(thrown).diagnostics);
      return [];
    }
  });
  return { configs: read.filter(({ entries }) => entries.length > 0), isWhole: read.length === files.length };
}

async function undoFiles(files: string[]): Promise<number> {
  if (files.length === 0) {
    throw new ToubaError("McpAdoptionNotFound", "nothing was adopted from this folder", {
      help: "go to the folder of the manifest that the entries name",
    });
  }
  for (const file of files) {
    const { restored, missing } = await undo(file);
    print(printableLine(`restored ${restored.join(", ") || "nothing"} in ${file}`));
    if (missing.length > 0) {
      note(
        printableLine(`${missing.join(", ")}: no longer in the file, so the original stays in .touba/adopted.json.`),
      );
    }
  }
  note(`Restart the client. ${MANIFEST_FILE}, its pins and .touba/, which has copies of the keys, are still here.`);
  return 0;
}
