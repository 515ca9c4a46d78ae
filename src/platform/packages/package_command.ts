import { basename } from "node:path";
import type { Installed } from "../../core/authority/servers/pins.ts";
import { isSame } from "../../core/json/is_same.ts";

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
  /** uvx's `--with` and `--python`, each as `--flag=value`. They change what is installed. */
  options: string[];
  /** What that program is given. */
  args: string[];
}

const RUNNERS = {
  npx: {
    switches: ["-y", "--yes", "-q", "--quiet", "--silent", "--prefer-offline", "--prefer-online", "--"],
    packageFlags: ["-p", "--package"],
    option: /^$/,
    spec: /^(?<name>(?:@[\w.-]+\/)?\w[\w.-]*)(?:@(?:(?<version>\d+\.\d+\.\d+(?:[-+][\w.+-]+)?)|[\w.^~<>=* -]+))?$/,
  },
  uvx: {
    switches: ["-q", "--quiet", "--refresh", "--isolated", "--no-cache", "--native-tls", "--"],
    packageFlags: ["--from"],
    option: /^(--with=\w[\w.,<>~!=*[\] -]*|--python=\d[\d.]*)$/,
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
  const { switches, packageFlags, option, spec: pattern } = RUNNERS[runner];
  const options: string[] = [];
  let [at, flagged] = [0, -1];
  for (; words[at]?.startsWith("-"); at++) {
    if (packageFlags.includes(words[at]!) && flagged < 0) flagged = ++at;
    else if (option.test(words[at]!)) options.push(words[at]!);
    else if (option.test(`${words[at]}=${words[at + 1]}`)) options.push(`${words[at]}=${words[++at]}`);
    else if (!switches.includes(words[at]!)) return undefined;
  }
  const specIndex = flagged < 0 ? at : flagged;
  const { name, extras = "", version } = pattern.exec(words[specIndex] ?? "")?.groups ?? {};
  if (name === undefined || at >= words.length || /\.(tgz|whl|[cm]?js|py)$/.test(name)) return undefined;
  const program = flagged < 0 ? undefined : words[at];
  return {
    runner,
    spec: words[specIndex]!,
    specIndex,
    name,
    extras,
    version,
    program,
    options,
    args: words.slice(at + 1),
  };
}

/** Whether an install is the one that a command asks for. */
export function isInstallOf({ spec, options }: PackageCommand, installed: Installed | undefined): boolean {
  return installed?.package === spec && isSame(installed.options ?? [], options);
}
