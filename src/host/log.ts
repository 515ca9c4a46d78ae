import type { ToubaError } from "../core/errors/touba_error.ts";

/** Tells the operator of a fault, in full. `subject` says which run, trigger or route met it. */
export type Log = (error: ToubaError, subject: string) => void;
