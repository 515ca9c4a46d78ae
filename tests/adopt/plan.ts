/** Shows a test what a plan would write, which the command prints only in words. */
import { readClientConfig } from "../../src/tooling/mcp/adopt/client_config.ts";
import { describeAdoption } from "../../src/tooling/mcp/adopt/describe_adoption.ts";
import { GatewayFolder } from "../../src/tooling/mcp/adopt/gateway_folder.ts";
import { planAdoption } from "../../src/tooling/mcp/adopt/plan_adoption.ts";
import { serverText } from "../../src/tooling/mcp/adopt/server_text.ts";
import { denoFolder } from "../mcp/support.ts";
import { finish, Folder } from "../support/touba.ts";

/** Plans these files of a folder, whose `home/` is the user's, from its `project/`. */
export async function planned(folder: Folder, files: string[], env = {}, ...flags: string[]) {
  folder.write("project/.keep", "");
  const script = [Deno.execPath(), "run", "-A", "--no-check", import.meta.filename!, ...flags];
  const all = { PATH: Deno.env.get("PATH"), HOME: folder.path("home"), DENO_DIR: denoFolder(), ...env };
  const options = { cwd: "project", env: all, clearEnv: true };
  const { code, stdout, stderr } = await finish(
    folder.spawn([...script, ...files.map((each) => folder.path(each))], options),
  );
  if (code !== 0) throw new Error(stderr);
  return JSON.parse(stdout.replaceAll(folder.root, ""));
}

if (import.meta.main) {
  const folder = new GatewayFolder();
  const files = Deno.args.filter((each) => each !== "--unconfined");
  const plan = planAdoption(files.map(readClientConfig), folder, files.length < Deno.args.length);
  console.log(JSON.stringify({
    servers: Object.fromEntries(plan.moves.map((move) => [move.server, JSON.parse(serverText(move))])),
    entries: Object.fromEntries(plan.moves.map((move) => [move.server, move.translation.clientFields])),
    reasons: Object.fromEntries(plan.skipped.map(({ entry, reason }) => [entry.name, reason])),
    text: describeAdoption(plan, folder).flatMap(({ rows }) => rows.map((row) => row.join(" "))).join("\n"),
  }));
}
