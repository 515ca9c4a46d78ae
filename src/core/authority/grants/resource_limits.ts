/** What a process and all that it starts may use together. A browser and a JVM each fit well within the defaults. */
export const DEFAULT_LIMITS = { max_memory_mb: 4096, max_processes: 512 };

export type Limits = typeof DEFAULT_LIMITS;
export type Limit = keyof Limits;

export function limitIn(sandbox: Partial<Limits> | undefined, limit: Limit): number {
  return sandbox?.[limit] ?? DEFAULT_LIMITS[limit];
}

/**
 * Describes a limit that was exceeded. `message` completes a sentence that begins with the handler's or server's name.
 */
export function describeExcess(sandbox: Partial<Limits>, limit: Limit): { message: string; help: string } {
  const amount = `${limitIn(sandbox, limit)} ${limit === "max_memory_mb" ? "MB of memory" : "processes"}`;
  return {
    message: `was ended, since with its children it had more than ${amount}`,
    help: `if it needs more, raise sandbox.${limit}`,
  };
}
