/** The parts of an exception that are safe to report. Its message and stack are not, since they can quote a secret. */
export interface Fault {
  error_class?: string;
  /** Where in the handler's own file it was thrown. */
  line?: number;
  column?: number;
  /** The Deno permission that was lacking, or `code` when an import was refused. */
  denied?: string;
  /**
   * The system's error code, such as `EROFS`, and the path that was refused. Touba shows the path only if it exists.
   */
  errno?: string;
  path?: string;
  /** An import names a file or a package that is not there. */
  import_missing?: true;
  /** That import, as the runtime names it. */
  import_name?: string;
}

/** Libraries wrap a denial in their own errors, and a chain of causes can loop. */
const MAX_CAUSE_DEPTH = 8;

/** The codes that Deno and Node give to the errors of their module loaders. */
const LOADER_CODES: unknown[] = ["ERR_MODULE_NOT_FOUND", "MODULE_NOT_FOUND"];

/** Matches their messages for a missing file or package, and captures its name. */
const IMPORT_MISSING =
  /^(?:Module not found|Import(?= "[^"]+" not a dependency)|(?:Cannot|Could not) find (?:a matching )?(?:package|module)(?: for)?) ["']([^"']+)/;

export function describeFault(thrown: unknown, handlerUrl: string | undefined): Fault {
  if (!(thrown instanceof Error)) return { error_class: typeof thrown };
  return {
    error_class: classOf(thrown),
    ...positionIn(handlerUrl, thrown),
    denied: denialIn(thrown),
    ...missingImportIn(thrown),
    ...systemErrorIn(thrown),
  };
}

function classOf(error: Error): string {
  const name = error.constructor?.name;
  return /^[A-Za-z_$][\w$]{0,63}$/.test(name ?? "") ? name : "Error";
}

function positionIn(url: string | undefined, { stack }: Error): Pick<Fault, "line" | "column"> {
  if (url === undefined || typeof stack !== "string") return {};
  // A frame names an ES module by its URL and a CommonJS one by its path.
  const names = [url, decodeURIComponent(new URL(url).pathname)];
  for (const frame of stack.split("\n")) {
    const [, place = "", line, column] = /^\s+at (.*):(\d+):(\d+)\)?$/.exec(frame) ?? [];
    if (names.some((name) => place.endsWith(name))) return { line: Number(line), column: Number(column) };
  }
  return {};
}

function isFromLoader(error: Error): boolean {
  return LOADER_CODES.includes((error as { code?: unknown }).code);
}

function missingImportIn(error: Error): Pick<Fault, "import_missing" | "import_name"> {
  const [, name] = IMPORT_MISSING.exec(String(error.message)) ?? [];
  return name && isFromLoader(error) ? { import_missing: true, import_name: name } : {};
}

function systemErrorIn(thrown: Error): Pick<Fault, "errno" | "path"> {
  let error: unknown = thrown;
  for (let depth = 0; error instanceof Error && depth < MAX_CAUSE_DEPTH; depth++, error = error.cause) {
    const { code, path = /^Requires (?:read|write) access to "(.+?)"/.exec(error.message)?.[1] } = error as
      & Error
      & Record<string, unknown>;
    const errno = typeof code === "string" && /^E(?!RR_)[A-Z_]{2,15}$/.test(code) ? code : undefined;
    if (errno || typeof path === "string") return { errno, path: typeof path === "string" ? path : undefined };
  }
  return {};
}

/**
 * Finds a permission that Deno denied. The error's class is checked as well as its message, because a handler's own
 * error may quote a service that words its refusals as Deno does.
 */
function denialIn(thrown: Error): string | undefined {
  if (!("Deno" in globalThis)) return undefined;
  let error: unknown = thrown;
  for (let depth = 0; error instanceof Error && depth < MAX_CAUSE_DEPTH; depth++, error = error.cause) {
    const message = String(error.message);
    const [, permission] = /^Requires (\w+) access/.exec(message) ?? [];
    if (error instanceof Deno.errors.NotCapable && permission) return permission;
    // Without the process grant a handler has no PATH, so Deno fails to find the program before it checks the
    // permission. That error has no class of its own, and is recognised by Deno's own frame in its stack.
    if (/no path to search.*\n +at .*\bext:deno_process\//.test(String(error.stack))) return "run";
    if (!isFromLoader(error)) continue;
    if (permission === "read") return "code";
    if (permission === "import" || message.includes("--no-remote is specified")) return "import";
  }
  return undefined;
}
