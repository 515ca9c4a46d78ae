import { dirname, isAbsolute, join, resolve } from "node:path";
import { findProgram } from "../files/find_program.ts";
import { infoOf, isWithin, lineage, linksOn, realPath } from "../files/paths.ts";
import { withoutAbstractSockets } from "./abstract_sockets.ts";
import type { BackEnd, Lack, SandboxPolicy, ScratchVariable } from "./back_end.ts";
import { emptyFile, privateCacheFolder } from "./cache_folder.ts";
import { OWN_DENO, SUPERVISOR_FOLDER } from "./own_files.ts";
import type { ProcessCommand } from "./process_group.ts";
import type { RelayRoute } from "./route.ts";
import { stagedCopyOf } from "./staged_copy.ts";
import { RELAY_VARIABLE } from "./supervisor/relay/protocol.ts";

const ISOLATION = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"];
const DEVICES = ["--proc", "/proc", "--dev", "/dev"];
const RELAY_FLAGS = ["--allow-all", "--unstable-net", "--quiet", "--no-config", "--no-lock", "--no-remote"];

/** The folders for variables that the command does not set. A program looks in `/tmp` by itself. */
const SCRATCH_PLACES: Record<ScratchVariable, string | undefined> = {
  HOME: "/run/touba-home",
  TMPDIR: undefined,
  DENO_DIR: "/run/touba-deno",
};
const MAX_SCRATCH_BYTES = 512 * 1024 * 1024;

/** Linux namespaces, made by `bwrap`. What a policy allows is mounted, and all else is absent. */
export class Bubblewrap implements BackEnd {
  readonly name = "bubblewrap";
  readonly route = "relay";
  readonly losesMasks = true;
  readonly homePath = SCRATCH_PLACES.HOME;
  #installed: { path: string; sizeFlags: string[] } | undefined;

  probe(): { detail: string } | Lack {
    if (Deno.build.os !== "linux") {
      return { lack: "Touba has one only on Linux", help: "run on Linux, or in a Linux virtual machine" };
    }
    const path = findProgram("bwrap");
    if (!path) return { lack: "bubblewrap is not on PATH", help: "install it, as with: apt-get install bubblewrap" };
    const args = [...ISOLATION, "--ro-bind", "/", "/", ...DEVICES, path, "--help"];
    const { success, stdout } = new Deno.Command(path, { args, clearEnv: true, stdin: "null" }).outputSync();
    if (!success) {
      return {
        lack: "this system does not let bubblewrap make namespaces, or mount /proc in them",
        help: "allow unprivileged user namespaces: on Ubuntu 24.04 and later, give bwrap an AppArmor profile with " +
          '"userns"; in a container, its seccomp and AppArmor profiles must allow them too, and /proc must not be masked',
      };
    }
    const boundsMemory = new TextDecoder().decode(stdout).includes("--size");
    this.#installed = { path, sizeFlags: boundsMemory ? ["--size", String(MAX_SCRATCH_BYTES)] : [] };
    return { detail: path };
  }

  wrap({ command, args, cwd, env: given }: ProcessCommand, policy: SandboxPolicy): ProcessCommand {
    const { path, sizeFlags } = this.#installed!;
    const relay = typeof policy.network === "string" ? undefined : policy.network;
    if (relay?.kind === "proxy") throw new Error("bubblewrap cannot hold a process to a proxy");
    const env = { ...given };
    for (const name of policy.scratch) if (SCRATCH_PLACES[name]) env[name] ??= SCRATCH_PLACES[name];
    if (policy.home) env.HOME = SCRATCH_PLACES.HOME!;
    const scratch = scratchFolders(policy.scratch.map((name) => env[name] ?? ""));
    // These variables are set inside the sandbox, or they would choose the libraries of bubblewrap itself, outside it.
    const { loader = [], others = [] } = Object.groupBy(
      Object.entries(env),
      ([name]) => name.startsWith("LD_") ? "loader" : "others",
    );
    const layout = { cwd, scratch, sizeFlags, replaced: {}, standIns: new Map<string, string>() };
    if (policy.committable?.length) {
      const reading = { ...policy, readable: [...policy.readable, ...policy.writable], writable: [], home: undefined };
      const sandbox = [path, ...ISOLATION, "--new-session", ...mountFlags(reading, layout), "--"];
      for (const file of policy.committable) layout.standIns.set(file, stagedCopyOf(file, sandbox) ?? emptyFile());
    }
    const flags = [
      ...ISOLATION,
      ...policy.network === "none" ? [] : ["--share-net"],
      // The relay runs as root of its own namespace, so the real user is restored. The host name must resolve without
      // DNS.
      ...relay ? ["--uid", `${Deno.uid()}`, "--gid", `${Deno.gid()}`, "--hostname", "localhost"] : [],
      ...mountFlags(policy, { ...layout, replaced: relay?.files ?? {} }),
      ...loader.flatMap((variable) => ["--setenv", ...variable]),
    ];
    const wrapped = { command: path, args: [...flags, "--", command, ...args], cwd, env: Object.fromEntries(others) };
    // Bubblewrap stays as two processes, one outside and one inside. The relay and its own bubblewrap are two more.
    if (!relay) return { ...policy.network === "any" ? withoutAbstractSockets(wrapped) : wrapped, wrappers: 2 };
    relay.handOver(wrapped);
    return { ...relayCommand(path, relay), wrappers: 4 };
  }
}

interface Layout {
  cwd: string;
  /** Empty folders in memory, which vanish with the process. */
  scratch: string[];
  sizeFlags: string[];
  replaced: RelayRoute["files"];
  /** The file to show in place of a hidden one, where that is not an empty file. */
  standIns: Map<string, string>;
}

function mountFlags(policy: SandboxPolicy, { cwd, scratch, sizeFlags, replaced, standIns }: Layout): string[] {
  const { writable, readOnly, hidden, project } = policy;
  const readable = policy.readable.filter((path) => !Object.hasOwn(replaced, path));
  const [readMounts, writeMounts] = [outermost(readable), outermost(writable)];
  const isMounted = (path: string): boolean => [...readMounts, ...writeMounts].some((mount) => isWithin(mount, path));
  // Symbolic links on the way to a mount are recreated, except those inside a mount, which are there already.
  const links = new Set([...readable, ...writable].filter((path) => realPath(path) !== path).flatMap(linksOn));
  // A project may be inside /tmp or the home, which are writable here. A write beside the project must still fail.
  const sealed = [...new Set([realPath(project), realPath(cwd)].flatMap(lineage))]
    .filter((folder) => scratch.includes(dirname(folder)) && !scratch.includes(folder) && !isMounted(folder));
  // A masked file's folders are made mount points, which cannot be renamed. Otherwise the process could move one away
  // and put another in its place.
  const anchors = [...new Set([...readOnly, ...hidden].flatMap((path) => lineage(dirname(path))))]
    .filter((folder) => writeMounts.some((mount) => mount !== folder && isWithin(mount, folder))).sort();
  const hiddenFolders = hidden.filter((path) => infoOf(path)?.isDirectory);
  return [
    ...DEVICES,
    ...[...scratch, ...sealed].sort().flatMap((path) => [...sizeFlags, "--tmpfs", path]),
    ...["--dir", realPath(cwd)],
    ...readMounts.flatMap((path) => ["--ro-bind-try", path, path]),
    ...[...writeMounts, ...anchors].flatMap((path) => ["--bind", path, path]),
    ...policy.home ? ["--bind", policy.home, SCRATCH_PLACES.HOME!] : [],
    ...[...links].filter((link) => !isMounted(link)).flatMap((link) => ["--symlink", realPath(link), link]),
    ...readOnly.flatMap((path) => ["--ro-bind", path, path]),
    ...hidden.flatMap((path) =>
      hiddenFolders.includes(path) ? ["--tmpfs", path] : ["--ro-bind", standIns.get(path) ?? emptyFile(), path]
    ),
    ...Object.entries(replaced).flatMap(([path, file]) => ["--ro-bind", file, isMounted(path) ? realPath(path) : path]),
    // Otherwise a write outside the scope lands in memory, and seems to succeed.
    ...["/", "/dev", ...sealed, ...hiddenFolders].flatMap((path) => ["--remount-ro", path]),
    ...["--chdir", realPath(cwd)],
  ];
}

/** If a binding passes the user's HOME, it gets an empty folder at that path, with only its scopes mounted in it. */
function scratchFolders(named: string[]): string[] {
  const real = named.filter((path) => isAbsolute(path)).map((path) => realPath(resolve(path)));
  return [...new Set(["/tmp", "/dev/shm", ...real])].filter((path) => path !== "/");
}

/**
 * The relay sees the machine's files, and a network with only loopback. Its capabilities apply only in that namespace.
 * It needs them to add addresses, bind low ports, read where the handler connects, and map the handler's user.
 */
function relayCommand(bwrap: string, { job }: RelayRoute): ProcessCommand {
  const capabilities = ["NET_ADMIN", "NET_BIND_SERVICE", "SYS_PTRACE", "SETFCAP"];
  const args = [
    ...["--unshare-user", "--unshare-net", "--die-with-parent", "--uid", "0", "--gid", "0", "--dev-bind", "/", "/"],
    ...["--cap-drop", "ALL", ...capabilities.flatMap((name) => ["--cap-add", `CAP_${name}`])],
    ...["--", OWN_DENO, "run", ...RELAY_FLAGS, join(SUPERVISOR_FOLDER, "relay/main.ts")],
  ];
  const env = { DENO_DIR: privateCacheFolder(), DENO_NO_UPDATE_CHECK: "1", [RELAY_VARIABLE]: JSON.stringify(job) };
  return { command: bwrap, args, cwd: "/", env };
}

function outermost(paths: string[]): string[] {
  const real = [...new Set(paths.map((path) => realPath(path)))];
  return real.filter((path) => !real.some((other) => other !== path && isWithin(other, path)));
}
