import { dirname } from "node:path";
import { findProgram } from "../files/find_program.ts";
import { infoOf, isWithin, lineage, linksOn, realPath } from "../files/paths.ts";

export type Bubblewrap = { path: string; boundsMemory: boolean } | { lack: string; help: string };

/** The files and network that a sandboxed process sees. All else is absent, and the rest of the tree is read-only. */
export interface Enclosure {
  readable: string[];
  writable: string[];
  /** Real paths inside `writable` that stay read-only. */
  readOnly: string[];
  /** Real paths inside the others that look empty. */
  hidden: string[];
  /** Files that the process sees in place of the machine's, by their paths in the sandbox. */
  replaced: Record<string, string>;
  /** Empty folders in memory, which vanish with the process. */
  scratch: string[];
  /** With `relay`, the network is that of the namespace which `withOwnNetwork` makes. */
  network: "none" | "machine" | "relay";
  project: string;
  cwd: string;
}

const ISOLATION = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"];
const DEVICES = ["--proc", "/proc", "--dev", "/dev"];

const MAX_SCRATCH_BYTES = 512 * 1024 * 1024;

let working: Bubblewrap | undefined;

/** Tries bubblewrap for real, since a container or a security policy often forbids what it needs. */
export function findBubblewrap(): Bubblewrap {
  if (working) return working;
  if (Deno.build.os !== "linux") {
    return { lack: "Touba has one only on Linux", help: "run on Linux, or in a Linux virtual machine" };
  }
  const path = findProgram("bwrap");
  if (!path) return { lack: "bubblewrap is not on PATH", help: "install it, as with: apt-get install bubblewrap" };
  const args = [...ISOLATION, "--ro-bind", "/", "/", ...DEVICES, path, "--help"];
  const { success, stdout } = new Deno.Command(path, { args, clearEnv: true, stdin: "null" }).outputSync();
  if (success) return working = { path, boundsMemory: new TextDecoder().decode(stdout).includes("--size") };
  return {
    lack: "this system does not let bubblewrap make namespaces",
    help: "allow unprivileged user namespaces: on Ubuntu 24.04 and later, give bwrap an AppArmor profile with " +
      '"userns"; in a container, its seccomp and AppArmor profiles must allow them too',
  };
}

/** The arguments of `bwrap` that come before the command. `emptyFile` is what a hidden file is covered with. */
export function enclose(enclosure: Enclosure, emptyFile: string): string[] {
  const { writable, readOnly, hidden, replaced, scratch, network, project, cwd } = enclosure;
  const readable = enclosure.readable.filter((path) => !Object.hasOwn(replaced, path));
  const [readMounts, writeMounts] = [outermost(readable), outermost(writable)];
  const isMounted = (path: string): boolean => [...readMounts, ...writeMounts].some((mount) => isWithin(mount, path));
  // A path that is written through links must lead to its mount, and a link inside a mount is there already.
  const links = new Set([...readable, ...writable].filter((path) => realPath(path) !== path).flatMap(linksOn));
  // A project may lie in /tmp or in the home, and a write beside it must still fail.
  const sealed = [...new Set([realPath(project), realPath(cwd)].flatMap(lineage))]
    .filter((folder) => scratch.includes(dirname(folder)) && !scratch.includes(folder) && !isMounted(folder));
  const hiddenFolders = hidden.filter((path) => infoOf(path)?.isDirectory);
  const size = working && "path" in working && working.boundsMemory ? ["--size", String(MAX_SCRATCH_BYTES)] : [];
  return [
    ...ISOLATION,
    ...network === "none" ? [] : ["--share-net"],
    // The relay is root of its own namespace, and the handler is its user again. No name server knows its host name.
    ...network === "relay" ? ["--uid", `${Deno.uid()}`, "--gid", `${Deno.gid()}`, "--hostname", "localhost"] : [],
    ...DEVICES,
    ...[...scratch, ...sealed].sort().flatMap((path) => [...size, "--tmpfs", path]),
    ...["--dir", realPath(cwd)],
    ...readMounts.flatMap((path) => ["--ro-bind-try", path, path]),
    ...writeMounts.flatMap((path) => ["--bind", path, path]),
    ...[...links].filter((link) => !isMounted(link)).flatMap((link) => ["--symlink", realPath(link), link]),
    ...readOnly.flatMap((path) => ["--ro-bind", path, path]),
    ...hidden.flatMap((path) => hiddenFolders.includes(path) ? ["--tmpfs", path] : ["--ro-bind", emptyFile, path]),
    ...Object.entries(replaced).flatMap(([path, file]) => ["--ro-bind", file, isMounted(path) ? realPath(path) : path]),
    // Otherwise a write outside the scope lands in memory, and seems to succeed.
    ...["/", "/dev", ...sealed, ...hiddenFolders].flatMap((path) => ["--remount-ro", path]),
    ...["--chdir", realPath(cwd)],
  ];
}

/**
 * The arguments of `bwrap` for the relay: the machine's files, and a network that has only loopback. Its capabilities
 * hold in that namespace alone. They add addresses, bind low ports, read where the handler connects, and map its user.
 */
export function withOwnNetwork(): string[] {
  const capabilities = ["NET_ADMIN", "NET_BIND_SERVICE", "SYS_PTRACE", "SETFCAP"];
  return [
    ...["--unshare-user", "--unshare-net", "--die-with-parent", "--uid", "0", "--gid", "0", "--dev-bind", "/", "/"],
    ...["--cap-drop", "ALL", ...capabilities.flatMap((name) => ["--cap-add", `CAP_${name}`])],
  ];
}

function outermost(paths: string[]): string[] {
  const real = [...new Set(paths.map((path) => realPath(path)))];
  return real.filter((path) => !real.some((other) => other !== path && isWithin(other, path)));
}
