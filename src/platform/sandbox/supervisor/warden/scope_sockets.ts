/** Executes the command in its arguments, cut off from the machine's abstract Unix sockets if Landlock can do that. */

import { ABI_WITH_SCOPES, ENVIRONMENT_VARIABLE } from "./job.ts";
import { prepareExec } from "./exec.ts";
import { attempt, call, words } from "./system.ts";

const [PR_SET_NO_NEW_PRIVS, SCOPE_ABSTRACT_SOCKETS] = [38, 1];

if (attempt("landlock_create_ruleset", 0, 0, 1) >= ABI_WITH_SCOPES) {
  const attributes = words(0, 0, SCOPE_ABSTRACT_SOCKETS);
  call("prctl", PR_SET_NO_NEW_PRIVS, 1);
  call("landlock_restrict_self", call("landlock_create_ruleset", attributes, attributes.byteLength, 0), 0);
}
prepareExec(Deno.args, JSON.parse(Deno.env.get(ENVIRONMENT_VARIABLE)!))();
