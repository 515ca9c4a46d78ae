/** Which of the variables that a client hands down an adopted server still gets. */

import { CLIENTS, type KnownClient, SDK_VARIABLES } from "./clients.ts";
import { findCredentials } from "./find_credentials.ts";

/** These select a language, an account, a region, a toolchain or the certificate authorities to trust. */
const SETTINGS = [
  /^(LANG|LANGUAGE|LC_\w+|TZ|NODE_ENV|__CF_USER_TEXT_ENCODING|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE)$/i,
  /^(AWS_(PROFILE|(DEFAULT_)?REGION)|GOOGLE_CLOUD_PROJECT|(JAVA|PNPM|VOLTA)_HOME|(DOTNET|PYENV)_ROOT|GOPATH)$/i,
];

/** These point to files, sockets and proxies that are not available in a sandbox. */
const WAYS_OUT = [
  /^(XDG_\w+_(HOME|DIR)|TMPDIR|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|SSH_AUTH_SOCK|DOCKER_\w+|KUBECONFIG)$/i,
  /^((HTTPS?|ALL|NO)_PROXY|VIRTUAL_ENV|PYTHONPATH|NODE_PATH)$/i,
  /^(NPM_CONFIG_(REGISTRY|CACHE|USERCONFIG)|UV_(CACHE_DIR|DEFAULT_INDEX|INDEX_URL|NATIVE_TLS))$/i,
];

/** Every server gets PATH, and the rest are the shell's own bookkeeping. */
const UNREMARKABLE = ["PATH", "PWD", "OLDPWD", "SHLVL", "_"];

/** Splits what the client would pass on from this shell into what the server keeps and what it loses. */
export function shellVariables(client: KnownClient, isConfined: boolean): { kept: string[]; lost: string[] } {
  const given = Object.entries(Deno.env.toObject())
    .filter(([name]) => !UNREMARKABLE.includes(name.toUpperCase()))
    .filter(([name]) => client.passes?.includes(name.toUpperCase()) ?? true);
  const patterns = isConfined ? SETTINGS : [...SETTINGS, ...WAYS_OUT];
  const { kept = [], lost = [] } = Object.groupBy(given, ([name, value]) => {
    const isWanted = SDK_VARIABLES.includes(name.toUpperCase()) || patterns.some((names) => names.test(name));
    // A proxy's address may hold a password, and the server cannot do without it.
    return isWanted && (/_PROXY$/i.test(name) || findCredentials(value, name).length === 0) ? "kept" : "lost";
  });
  const namesOf = (variables: string[][]): string[] => variables.map(([name]) => name!).sort();
  // HOME is not passed to a sandboxed server, so that it gets a persistent private one.
  const all = [...new Set(["HOME", ...namesOf(kept), ...client.sets ?? []])].filter((name) =>
    !isConfined || name !== "HOME"
  );
  return { kept: all, lost: [...namesOf(lost), ...client.setsForItself ?? []].filter((name) => !all.includes(name)) };
}

/** Whether a server gets this variable whatever its entry says, so that it does not tell two entries apart. */
export function isAmbient(name: string): boolean {
  return SDK_VARIABLES.includes(name.toUpperCase()) || CLIENTS.some(({ sets }) => sets?.includes(name)) ||
    [...SETTINGS, ...WAYS_OUT].some((names) => names.test(name));
}
