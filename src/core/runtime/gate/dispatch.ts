/** The step of a round that sends the call to the handler. After any wait, the checks are repeated before sending. */

import { type NetworkRefusal, withRefusals } from "../../authority/grants/network_refusal.ts";
import { remoteUrlOf } from "../../authority/grants/permissions.ts";
import { collect } from "../../authority/grants/preflight.ts";
import { isMachineFault } from "../../errors/machine_fault.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { fromFailure, toFailure } from "../failure.ts";
import { outcomeKey } from "../journal_keys.ts";
import { type Admitted, isStillAdmitted } from "./admit.ts";
import { currentBinding, type Round } from "./call.ts";
import { type Outcome, validateReply } from "./outcome.ts";
import { withRetryTime } from "./retry.ts";
import { hasResolution, resolveByOperator } from "./settle.ts";
import { type Contract, contractOf } from "./verdict.ts";

/** A dispatch that was announced and has no outcome. Unless it is known to be `unsent`, it may have taken effect. */
interface Abandoned {
  abandoned: "send_again" | "ask_operator";
  unsent?: true;
}

const UNSENT: Abandoned = { abandoned: "send_again", unsent: true };

/**
 * Reserves a process for the round. This happens before the dispatch is announced, so that a crash while queuing never
 * leaves the outcome unknown. Returns `false` if a secret or the manifest changed meanwhile, since that process is then
 * out of date.
 */
export async function reserve(round: Round, admitted: Admitted): Promise<boolean> {
  const reservation = admitted.handlers.reserve(admitted);
  if (!(reservation instanceof Promise)) {
    round.ready = { admitted, reservation };
    return true;
  }
  round.ready = { admitted, reservation: await reservation };
  round.call.run.clock.check();
  if (await isStillAdmitted(round.call, admitted)) return true;
  release(round);
  return false;
}

/** Gives back a process that the round did not use. */
export function release(round: Round): void {
  round.ready?.reservation.release();
  round.ready = undefined;
}

/**
 * Sends a read. If the run's end interrupts it, this throws, so that no record is left and a resume repeats the read.
 */
export async function dispatchRead(round: Round): Promise<Outcome> {
  const { clock } = round.call.run;
  const outcome = await send(round);
  if (outcome === undefined) throw clock.signal.reason;
  if (outcome.effect === "unknown") clock.check();
  return outcome;
}

/** Sends an announced write and returns its outcome, or `undefined` if the call needs another round. */
export async function dispatchWrite(round: Round, contract: Contract): Promise<Outcome | undefined> {
  const { call, history } = round;
  const mayResend = contract === "idempotent_write" && contractOf(currentBinding(call)) === "idempotent_write";
  let machineFault: ToubaError | undefined;

  async function sendOrAbandon(): Promise<Outcome | Abandoned> {
    if (!round.ready) return { abandoned: mayResend ? "send_again" : "ask_operator" };
    try {
      // Writing the announcement to disk can take long, so the checks are repeated.
      return await isStillAdmitted(call, round.ready.admitted) ? await send(round) ?? UNSENT : UNSENT;
    } catch (thrown) {
      if (!(thrown instanceof ToubaError)) throw thrown;
      if (!isMachineFault(thrown)) return { effect: "not_applied", failure: toFailure(thrown) };
      machineFault = thrown;
      return UNSENT;
    }
  }

  const outcome = await call.frame.journal.once(outcomeKey(round.key), sendOrAbandon, "machine");
  history.dispatches++;
  if (!("abandoned" in outcome)) return outcome;
  if (machineFault) {
    call.frame.forbidFallback();
    throw machineFault;
  }
  call.run.clock.check();
  if (outcome.abandoned === "send_again" && !hasResolution(round)) {
    history.mayHaveHadEffect ||= !outcome.unsent;
    return undefined;
  }
  return await resolveByOperator(round);
}

/** Gives `undefined` if the run ended before the call was sent, and throws only if it was not sent. */
async function send(round: Round): Promise<Outcome | undefined> {
  const { run, site, tool } = round.call;
  const { admitted, reservation } = round.ready!;
  if (admitted.signal.aborted) return undefined;
  round.ready = undefined;
  const refusals: NetworkRefusal[] = [];
  admitted.onRefusedHost = (refusal) => {
    const payload = { tool_ref: tool.ref, host: refusal.host ?? null, reason: refusal.reason };
    run.trace.emit("network_access_refused", site, payload, `${round.number}:${refusals.push(refusal)}`);
  };

  const { askAboutHost } = run.host;
  let hasEnded = false;
  admitted.askAboutHost = askAboutHost && ((endpoint) => askAboutHost(admitted, endpoint, () => hasEnded));

  const reply = await reservation.dispatch(admitted);
  hasEnded = true;
  if (reply.kind === "unsent" && admitted.signal.aborted) return undefined;
  if (reply.kind === "unsent" && isMachineFault(reply.error)) throw reply.error;
  if (reply.kind === "answered") run.clock.beginTurn();
  // This call may have renewed a remote server's token, so the guard is refreshed. If the secrets profile has become
  // unreadable, the old guard is kept.
  if (remoteUrlOf(admitted.binding)) {
    collect([], () => admitted.guard = run.host.secrets.current(admitted.caller.initiator).guard);
  }
  const outcome = validateReply(run.host, admitted, reply);
  if ("value" in outcome) return outcome;
  const failure = toFailure(withRefusals(fromFailure(outcome.failure), refusals));
  return withRetryTime(round, admitted.binding, { ...outcome, failure });
}
