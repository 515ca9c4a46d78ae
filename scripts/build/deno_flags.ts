/**
 * The outer fence: all that a built Touba may ever do, in every build. Each command then gives up what it does not
 * need. There is no FFI and no remote import, and nothing is looked up in the user's folder.
 */
export const DENO_FLAGS: readonly string[] = [
  "--allow-read",
  "--allow-write",
  "--allow-net",
  "--allow-env",
  "--allow-run",
  "--allow-sys=uid",
  "--deny-import",
  "--no-prompt",
  "--no-remote",
  "--no-config",
  "--no-lock",
  "--no-check",
  "--quiet",
  // A provider's packages come from the project's node_modules, and are never downloaded.
  "--node-modules-dir=manual",
];
