export const WARDEN_VARIABLE = "TOUBA_WARDEN_JOB";
export const ENVIRONMENT_VARIABLE = "TOUBA_ENVIRONMENT";

/** This signal makes the warden kill every process in the sandbox, and then exit. */
export const END_SIGNAL = { name: "SIGALRM", number: 14 } as const;

/** What Touba tells the warden. Paths are real, and stand for all that is below them. */
export interface WardenJob {
  command: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
  readable: string[];
  writable: string[];
  /** Folders whose names can be listed, though they are not readable. */
  listable: string[];
  readOnly: string[];
  hidden: string[];
  /** Files that SQLite keeps beside a database that is a scope by itself. They can be used as that database can. */
  journals: { path: string; isWritable: boolean }[];
  /** The scopes below the HOME in `env`, as the process spells them. None is inside another. */
  inHome: string[];
  network: "none" | "any" | ProxyAccess;
  /** Paths of the machine, each with the file to read in its place. */
  replaced: [string, string][];
  /** The variables that must each point to an empty folder. */
  scratch: string[];
  /** A persistent home, which the process may use even if it is inside a hidden folder. */
  home?: string;
  /** A hidden folder in a write scope, in which the warden may keep `Spares`. */
  spareStore?: string;
  /** The newest version of Landlock to use. Seccomp stands in for what it lacks. */
  abi: number;
  touba: number;
}

/** Touba's proxy on 127.0.0.1. */
export interface ProxyAccess {
  port: number;
  /** The value of `Proxy-Authorization`. */
  credentials: string;
}

/** The proxy's whole reply to a `CONNECT` that it accepts. */
export const TUNNEL_OPENED = "HTTP/1.1 200 Connection Established\r\n\r\n";

/** From this version on, Landlock keeps signals inside the sandbox by itself. */
export const ABI_WITH_SCOPES = 6;
