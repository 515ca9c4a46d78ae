import { basename, dirname, resolve } from "node:path";
import { infoOf, isFile, isWithin, realPath } from "../files/paths.ts";
import type { BackEnd, Lack, SandboxPolicy } from "./back_end.ts";
import { helperCommand } from "./helper_command.ts";
import type { ProcessCommand } from "./process_group.ts";
import { LOG_SUFFIXES, loneDatabases } from "./sqlite_files.ts";
import { ABI_WITH_SCOPES, END_SIGNAL, WARDEN_VARIABLE, type WardenJob } from "./supervisor/warden/job.ts";

const LOOPBACK = "localhost,127.0.0.1";

/**
 * Landlock with seccomp, which need no extra program and no privilege. Files outside the policy are visible but denied.
 */
export class Landlock implements BackEnd {
  readonly name = "Landlock";
  readonly route = "proxy";
  readonly #newestAbi: number;

  /** `newestAbi` makes it behave as on an older kernel, where it enforces the same policies by other means. */
  constructor(newestAbi: number = ABI_WITH_SCOPES) {
    this.#newestAbi = newestAbi;
  }

  probe(): { detail: string } | Lack {
    if (Deno.build.os !== "linux") return { lack: "Landlock is part of Linux", help: "run on Linux" };
    // Opening a file in /proc exercises everything: the ruleset, the filter and a reply from the warden.
    const { command, ...options } = this.wrap(
      { command: "/bin/sh", args: ["-c", ": </proc/self/stat"], cwd: "/", env: {} },
      { ...NOTHING, readable: ["/bin", "/lib", "/lib64", "/usr", "/nix/store", "/etc/ld.so.cache"] },
    );
    const { success, stderr } = new Deno.Command(command, { ...options, clearEnv: true, stdin: "null" }).outputSync();
    if (success) return { detail: "with seccomp" };
    return {
      lack: `Landlock cannot be used (${new TextDecoder().decode(stderr).split("\n")[0]!.replace(/^.*sandbox: /, "")})`,
      help: "use Linux 5.19 or later, with Landlock switched on, where a process may read its children's memory",
    };
  }

  wrap(command: ProcessCommand, policy: SandboxPolicy): ProcessCommand {
    const { network, scratch } = policy;
    if (typeof network !== "string" && network.kind !== "proxy") throw new Error("Landlock has no relay");
    const real = (paths: string[]): string[] => [...new Set(paths.map((path) => realPath(path)))];
    const job: WardenJob = {
      command: command.command,
      args: command.args,
      cwd: command.cwd,
      // Loopback is left to the warden, which knows whether a server of the sandbox's own listens there.
      env: { ...command.env, ...typeof network !== "string" && { NO_PROXY: LOOPBACK, no_proxy: LOOPBACK } },
      readable: real([...policy.readable, ...typeof network === "string" ? [] : [network.folder]]),
      writable: real(policy.writable),
      // Python finds a module beside a script by listing their folder.
      listable: real(policy.readable).filter(isFile).map(dirname).filter((folder) =>
        isWithin(realPath(policy.project), folder)
      ),
      readOnly: policy.readOnly,
      hidden: policy.hidden,
      journals: journalsOf(real(policy.readable), real(policy.writable)),
      inHome: scopesIn(command.env.HOME, [...policy.readable, ...policy.writable]),
      network: typeof network === "string"
        ? network
        : { port: Number(network.address.split(":")[1]), credentials: network.credentials },
      replaced: Object.entries(typeof network === "string" ? {} : network.files)
        .flatMap(([path, file]): [string, string][] => [[path, file], [realPath(path), file]]),
      scratch,
      home: policy.home && realPath(policy.home),
      spareStore: policy.hidden.find((path) =>
        basename(path) === ".touba" && real(policy.writable).includes(dirname(path)) && infoOf(path)?.isDirectory
      ),
      abi: this.#newestAbi,
      touba: Deno.pid,
    };
    const variables = { TMPDIR: Deno.env.get("TMPDIR") || "/tmp", [WARDEN_VARIABLE]: JSON.stringify(job) };
    return { ...helperCommand("warden/main.ts", variables), killSignal: END_SIGNAL.name };
  }
}

function journalsOf(readable: string[], writable: string[]): WardenJob["journals"] {
  return loneDatabases([...readable, ...writable], writable).flatMap((database) =>
    ["-journal", ...LOG_SUFFIXES].map((suffix) => ({
      path: database + suffix,
      isWritable: writable.includes(database),
    }))
  );
}

function scopesIn(home: string | undefined, scopes: string[]): string[] {
  if (!home) return [];
  const below = [...new Set(scopes.map((path) => resolve(path)))]
    .filter((path) => path !== resolve(home) && isWithin(resolve(home), path));
  return below.filter((path) => !below.some((other) => other !== path && isWithin(other, path)));
}

const NOTHING: SandboxPolicy = {
  readable: [],
  writable: [],
  readOnly: [],
  hidden: [],
  network: "none",
  scratch: [],
  project: "/",
};
