/** Holds the `HandlerJob`, as JSON. */
export const JOB_VARIABLE = "TOUBA_SUPERVISOR_JOB";

export interface HandlerJob {
  url: string;
  permissions: Deno.PermissionOptionsObject;
  /** The names of the variables that the handler is meant to see. */
  variables: string[];
  /** Whether there are packages for it to import, besides the SDK. */
  hasPackages?: boolean;
}

/** The job that the supervisor passes on to the handler's thread. */
export interface WorkerJob extends Pick<HandlerJob, "url" | "hasPackages"> {
  environment: Record<string, string>;
}
