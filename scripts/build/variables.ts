/** What a launcher does to the environment before it starts Deno. The lists are those of the pinned Deno. */

/** Removed for good: each loads code, changes permissions, opens or moves a socket, or reports what Touba does. */
export const DROPPED_VARIABLES: readonly string[] = [
  "DENO_AUTO_SERVE",
  "DENO_COMPAT",
  "DENO_CONDITIONS",
  "DENO_CONNECTED",
  "DENO_COVERAGE_DIR",
  "DENO_EXTRA_STDIO_FDS",
  "DENO_INTERNAL_CHILD_ENTRYPOINT",
  "DENO_LOG",
  "DENO_PATCH_REACT_CVE",
  "DENO_PERMISSION_BROKER_PATH",
  "DENO_SERVE_ADDRESS",
  "DENO_TRUST_PROXY_HEADERS",
  "DENO_UNSTABLE_CONTROL_SOCK",
  "DENO_UNSTABLE_CRON_SOCK",
  "DENO_UNSTABLE_LAZY_DYNAMIC_IMPORTS",
  "DENO_UNSTABLE_RAW_IMPORTS",
  "DENO_UNSTABLE_SLOPPY_IMPORTS",
  "DENO_V8_FLAGS",
  "NODE_CHANNEL_FD",
  "OTEL_DENO",
];

/** Set while Deno starts, with DENO_DIR. Without the last, Deno puts itself on PATH under the name `node`. */
export const START_VARIABLES: Readonly<Record<string, string>> = {
  DENO_NO_PACKAGE_JSON: "1",
  DENO_NO_UPDATE_CHECK: "1",
  DENO_DISABLE_NODE_SHIM: "1",
};

/** Hidden from Deno's start under `SAVED_PREFIX`, then given back, since `handler.env` may list them. */
export const SAVED_VARIABLES: readonly string[] = ["DENO_DIR", "NODE_OPTIONS", ...Object.keys(START_VARIABLES)];

export const SAVED_PREFIX = "TOUBA_SAVED_";
