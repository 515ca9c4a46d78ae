import type { Tool } from "../../air/model.ts";
import { nameOf } from "../../air/refs.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import type { Caller } from "../request.ts";

/** Whether a caller has one of the `wanted` roles. Roles restrict only callers who signed in. */
export function hasAnyRole({ roles }: Pick<Caller, "roles">, wanted: string[] | undefined): boolean {
  return roles === undefined || wanted === undefined || wanted.some((role) => roles.includes(role));
}

/** `caller` must reflect the current identities, which may have changed in the days since the run started. */
export function checkSignedIn(caller: Caller | undefined, tool: Tool, roles: string[] | undefined): void {
  const notCalled = `${nameOf(tool.ref)} was not called`;
  if (!caller) {
    throw new ToubaError("CallerWithdrawn", `${notCalled}: the identity that started the run has been withdrawn`, {
      help: "if it should go on, give that identity its token and its right to start again, then retry the run",
    });
  }
  if (hasAnyRole(caller, roles)) return;
  throw new ToubaError("CallerRoleRequired", `${notCalled}: whoever started the run has none of its roles`, {
    help: `give that identity one of the roles ${roles!.join(", ")}, or change the tool's roles`,
  });
}
