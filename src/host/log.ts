import type { ToubaError } from "../core/errors/touba_error.ts";

/** Reports a fault to the operator, in full. `subject` names the run, trigger or route where it happened. */
export type Log = (error: ToubaError, subject: string) => void;
