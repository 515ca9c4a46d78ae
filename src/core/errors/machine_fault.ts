import type { ToubaError } from "./touba_error.ts";

/** Whether the machine is to blame for a failure, and not the run, which may therefore succeed later. */
export function isMachineFault({ facts }: ToubaError): boolean {
  return "machine_fault" in facts;
}
