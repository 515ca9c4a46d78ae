/** Landlock cannot mount, so what a process should find in a place of its own is put in a temporary folder. */

import { dirname, relative } from "node:path";
import { NAME_SERVER } from "../relay/protocol.ts";
import type { WardenJob } from "./job.ts";

/** Fills `scratch`, and points the job's variables into it. Returns the paths that stand in for the machine's. */
export function makePrivateFolders(job: WardenJob, scratch: string): Map<string, string> {
  const { env } = job;
  for (const name of [...job.scratch, "shm", "empty"]) Deno.mkdirSync(`${scratch}/${name.toLowerCase()}`);
  if (env.HOME && job.scratch.includes("HOME")) linkScopes(job, env.HOME, `${scratch}/home`);
  for (const name of job.scratch) env[name] = `${scratch}/${name.toLowerCase()}`;
  if (job.home) env.HOME = job.home;
  // Java ignores TMPDIR, and reads this variable before its own arguments.
  if (job.command.endsWith("/java")) {
    env.JAVA_TOOL_OPTIONS = `-Djava.io.tmpdir="${env.TMPDIR}" ${env.JAVA_TOOL_OPTIONS ?? ""}`.trim();
  }
  if (typeof job.network === "string") return new Map();
  const resolver = {
    "hosts": `127.0.0.1 localhost ${Deno.hostname()}\n`,
    // `use-vc` makes the resolver use TCP, whose connections the warden can hand to Touba.
    "resolv.conf": `nameserver ${NAME_SERVER}\nsearch .\noptions use-vc\n`,
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
  };
  for (const [name, text] of Object.entries(resolver)) Deno.writeTextFileSync(`${scratch}/${name}`, text);
  return new Map([
    ...job.replaced,
    ...Object.keys(resolver).map((name) => [`/etc/${name}`, `${scratch}/${name}`] as const),
  ]);
}

/** A process that is passed the user's HOME looks there for its scopes, such as `~/.aws`. */
function linkScopes({ inHome }: WardenJob, given: string, home: string): void {
  for (const scope of inHome) {
    const link = `${home}/${relative(given, scope)}`;
    Deno.mkdirSync(dirname(link), { recursive: true });
    Deno.symlinkSync(scope, link);
  }
}
