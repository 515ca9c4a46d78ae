/** The manifest's `clients`: programs that `touba exec` runs in the sandbox, such as a coding agent. */

import * as v from "valibot";
import { filePath } from "../../json/file_path.ts";
import { dictionary, object, oneOf } from "../../json/shape.ts";
import {
  type Binding,
  DEFAULT_MAX_PAYLOAD_BYTES,
  DEFAULT_TIMEOUT_MS,
  LAUNCH_KEYS,
  PROCESS_KEYS,
  SANDBOX_KEYS,
} from "./binding.ts";

const { cwd: _cwd, ...launchKeys } = LAUNCH_KEYS;
const { grants, secrets, brokered_secrets } = PROCESS_KEYS;
// A client has no `required`, since it cannot opt out, and no `commands`, which the OS sandbox does not enforce.
const { required: _required, commands: _commands, ...sandboxKeys } = SANDBOX_KEYS;

const homeFile = v.pipe(
  filePath,
  v.check(
    (path) => !/^[/~]|(^|\/)\.\.(\/|$)|^[./]*$/.test(path),
    'a path below the home folder, such as ".claude/settings.json"',
  ),
);

const client = object({
  ...launchKeys,
  grants,
  secrets,
  brokered_secrets,
  sandbox: v.optional(object({ ...sandboxKeys, other_hosts: v.optional(oneOf(["refuse", "ask"]), "ask") }), {}),
  /** The files that are copied from the user's home folder to seed the client's private one. */
  home_files: v.optional(v.array(homeFile), () => []),
});

export const clients = dictionary(
  v.pipe(v.string(), v.regex(/^\w[\w.-]*$/, 'a name of letters, digits, "_", "-" and ".", such as "claude"')),
  client,
);

export type Client = v.InferOutput<typeof client>;

/** A client as a binding, so that it is launched, confined and compared as any process is. */
export function clientBinding(name: string, client: Client): Binding {
  const { command, args, env, variables, sandbox, home_files: _homeFiles, ...given } = client;
  return {
    ...given,
    client: name,
    handler: { kind: "process", command, args, env, variables, keep_alive: false },
    // With no list it would share the machine's network, and so reach the console.
    sandbox: { ...sandbox, network_hosts: sandbox.network_hosts ?? [] },
    memories: [],
    logs: false,
    timeout_ms: DEFAULT_TIMEOUT_MS,
    max_payload_bytes: DEFAULT_MAX_PAYLOAD_BYTES,
  };
}
