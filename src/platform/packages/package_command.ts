import { basename } from "node:path";

/** An `npx` or `uvx` command line that starts one package of a registry. */
export interface PackageCommand {
  runner: "npx" | "uvx";
  /** The package as it is written, such as `tracker-mcp@latest`, and its index among the arguments. */
  spec: string;
  specIndex: number;
  name: string;
  /** A Python package's optional parts, such as `[cli]`. */
  extras: string;
  /** Set when `spec` names exactly one version. */
  version: string | undefined;
  /** The package's program, where the command line names it. */
  program: string | undefined;
  /** What that program is given. */
  args: string[];
}

const RUNNERS = {
  npx: {
    switches: ["-y", "--yes", "-q", "--quiet", "--silent", "--prefer-offline", "--prefer-online", "--"],
    packageFlags: ["-p", "--package"],
    spec: /^(?<name>(?:@[\w.-]+\/)?\w[\w.-]*)(?:@(?:(?<version>\d+\.\d+\.\d+(?:[-+][\w.+-]+)?)|[\w.^~<>=* -]+))?$/,
  },
  uvx: {
    switches: ["-q", "--quiet", "--refresh", "--isolated", "--no-cache", "--native-tls", "--"],
    packageFlags: ["--from"],
    spec: /^(?<name>\w[\w.-]*)(?<extras>\[[\w,-]+\])?(?:(?:@|==)(?<version>\d[\w.!+]*)|@latest|[<>~!=][\w.,<>~!=*]+)?$/,
  },
};

export function runnerOf(command: string): PackageCommand["runner"] | undefined {
  return (["npx", "uvx"] as const).find((name) => name === basename(command));
}

/** Gives nothing for a flag that Touba does not know, or for a package from a folder, a URL or a git repository. */
export function packageCommandOf(command: string, words: string[]): PackageCommand | undefined {
  const runner = runnerOf(command);
  if (runner === undefined) return undefined;
  const { switches, packageFlags, spec: pattern } = RUNNERS[runner];
  let [at, flagged] = [0, -1];
  for (; words[at]?.startsWith("-"); at++) {
    if (packageFlags.includes(words[at]!) && flagged < 0) flagged = ++at;
    else if (!switches.includes(words[at]!)) return undefined;
  }
  const specIndex = flagged < 0 ? at : flagged;
  const { name, extras = "", version } = pattern.exec(words[specIndex] ?? "")?.groups ?? {};
  if (name === undefined || at >= words.length || /\.(tgz|whl|[cm]?js|py)$/.test(name)) return undefined;
  const program = flagged < 0 ? undefined : words[at];
  return { runner, spec: words[specIndex]!, specIndex, name, extras, version, program, args: words.slice(at + 1) };
}
