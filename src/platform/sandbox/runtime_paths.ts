import { basename, dirname, join } from "node:path";
import { findProgram } from "../files/find_program.ts";
import { exists, realPath } from "../files/paths.ts";

const INSTALLED = ["bin", "sbin", "lib", "lib32", "lib64", "libexec"];

/** Settings that ordinary programs read, and in which nobody keeps a key. */
const SETTINGS = [
  ...["alternatives", "ld.so.cache", "localtime", "os-release", "passwd", "group", "mime.types"],
  ...["hosts", "resolv.conf", "nsswitch.conf", "services", "protocols"],
  ...[
    "ssl/certs",
    "ssl/cert.pem",
    "ssl/openssl.cnf",
    "pki/tls/certs",
    "pki/ca-trust",
    "ca-certificates",
    "pki/java",
    "java",
  ],
  ...["fonts", "chromium", "chromium.d"],
];

/** Not all of /usr, since projects live in /usr/src. */
const SYSTEM = [
  ...["/", "/usr", "/usr/local"].flatMap((prefix) => INSTALLED.map((name) => join(prefix, name))),
  ...["/usr/share", "/usr/local/share", "/usr/include", "/usr/local/include", "/nix/store"],
  ...SETTINGS.map((name) => `/etc/${name}`),
];

/** As much of a `#!` line as Linux reads. */
const FIRST_LINE_BYTES = 256;

/** The paths that must be visible for `program` to start: the system, its own installation and its interpreter's. */
export function runtimePaths(program: string): string[] {
  const programs = [program, ...interpretersOf(program)];
  const installations = programs
    .flatMap((each) => [each, realPath(each), basePythonOf(dirname(dirname(each))) ?? each])
    .flatMap(installationOf);
  return [...new Set([...SYSTEM, ...javaSettings(), ...installations, ...programs])].filter(exists);
}

/** Distributions keep Java's settings in /etc, by version. The `management` folder is left out: it holds passwords. */
function javaSettings(): string[] {
  if (!exists("/etc")) return [];
  const folders = [...Deno.readDirSync("/etc")].map(({ name }) => `/etc/${name}`)
    .filter((path) => /^\/etc\/java-\d/.test(path));
  return folders.flatMap((folder) =>
    [...Deno.readDirSync(folder)].filter(({ name }) => name !== "management").map(({ name }) => join(folder, name))
  );
}

/** The start of a file, or "" if it is unreadable: a user may be able to run a program without reading it. */
export function openingOf(path: string, length: number = FIRST_LINE_BYTES): string {
  try {
    using file = Deno.openSync(path);
    const bytes = new Uint8Array(length);
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes.subarray(0, file.readSync(bytes) ?? 0));
  } catch {
    return "";
  }
}

export function installationOf(program: string): string[] {
  const prefix = dirname(dirname(program));
  // A version manager's shim is a script that needs the manager's whole folder.
  if (basename(dirname(program)) === "shims") return [prefix];
  if (basename(dirname(program)) !== "bin") return [];
  return [...INSTALLED, "pyvenv.cfg", "conf/security", "ssl/cacert.pem", "ssl/cert.pem"].map((name) =>
    join(prefix, name)
  );
}

function interpretersOf(script: string): string[] {
  const [, interpreter, argument] = /^#! *(\/\S+)(?: +(?:-S +)?(\S+))?/.exec(openingOf(script)) ?? [];
  const found = interpreter?.endsWith("/env") && argument ? findProgram(argument) : interpreter;
  return found === undefined ? [] : [found];
}

/** A virtual environment names the Python that it was made from, by a path that may differ from its links'. */
export function basePythonOf(venv: string): string | undefined {
  const [, home] = /^home *= *(\/.*?)\s*$/m.exec(openingOf(join(venv, "pyvenv.cfg"), 4096)) ?? [];
  return home && join(home, "python");
}
