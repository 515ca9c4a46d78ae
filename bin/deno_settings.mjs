// How every build starts Deno. This is JavaScript, because the npm launcher reads it under Node.
// The variables are those that the pinned Deno reads, so look them over when it changes.

const V8_FLAGS = [
  // Deno's code cache holds only the functions that were compiled as their file loaded.
  "--no-lazy",
  // A tool call runs much code once, so by default it would be optimised only after 3,000 calls.
  "--invocation-count-for-turbofan=500",
  // In megabytes. It spares a start most of its garbage collections.
  "--min-semi-space-size=4",
  // A client starts one Touba for each server, and a larger young generation would add a tenth to the memory of each.
  "--max-semi-space-size=4",
];

/**
 * The outer permissions: all that a built Touba may ever do, in every build. Each command then gives up what it does not
 * need. There is no FFI and no remote import, and nothing is looked up in the user's folder.
 */
export const DENO_FLAGS = [
  "--allow-read",
  "--allow-write",
  "--allow-net",
  "--allow-env",
  "--allow-run",
  "--allow-sys=uid,gid",
  "--deny-import",
  "--no-prompt",
  "--no-remote",
  "--no-config",
  // Without it, Deno prints a warning once the gateway watches the signal of a request.
  "--unstable-no-legacy-abort",
  "--no-lock",
  "--no-check",
  "--quiet",
  // Otherwise Deno reads the code of every command at each start.
  "--unstable-lazy-dynamic-imports",
  `--v8-flags=${V8_FLAGS.join(",")}`,
  // A provider's packages come from the project's node_modules, and are never downloaded.
  "--node-modules-dir=manual",
];

/** Removed for good: each loads code, changes permissions, opens or moves a socket, or reports what Touba does. */
export const DROPPED_VARIABLES = [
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
  "DENO_UNSTABLE_RAW_IMPORTS",
  "DENO_UNSTABLE_SLOPPY_IMPORTS",
  "DENO_V8_FLAGS",
  "NODE_CHANNEL_FD",
  "OTEL_DENO",
];

/** Set while Deno starts, with DENO_DIR. Without the last, Deno puts itself on PATH under the name `node`. */
export const START_VARIABLES = {
  DENO_NO_PACKAGE_JSON: "1",
  DENO_NO_UPDATE_CHECK: "1",
  DENO_DISABLE_NODE_SHIM: "1",
};

/** Hidden from Deno's start under `SAVED_PREFIX`, then given back, since `handler.env` may list them. */
export const SAVED_VARIABLES = ["DENO_DIR", "NODE_OPTIONS", ...Object.keys(START_VARIABLES)];

export const SAVED_PREFIX = "TOUBA_SAVED_";

/** Holds the command that started the launcher, one word a line, so that Touba can start itself again. */
export const LAUNCHER_VARIABLE = "TOUBA_LAUNCHER";

/** In a build's root: the map that lets a provider find the SDK, and the list of the build's files. */
export const IMPORT_MAP = "imports.json";
export const LISTING = "files.json";
