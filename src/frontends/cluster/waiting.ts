import { RestatePromise, type WorkflowContext, type WorkflowSharedContext } from "@restatedev/restate-sdk/fetch";
import { schemaOfType } from "../../core/air/json_schema.ts";
import type { Ref } from "../../core/air/model.ts";
import type { Program } from "../../core/air/program.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { type GivenAnswer, validateAnswer } from "../../host/answer.ts";
import { type Failure, toFailure } from "../../core/runtime/failure.ts";
import { phaseOf } from "../../core/runtime/phase.ts";
import type { OpenHost } from "../../host/open_host.ts";
import { type Answer, deadlinesOf, type OpenQuestions, questionsOf } from "../../core/runtime/questions.ts";
import type { ResultTypes, RunEnding } from "./batch.ts";
import { refusal, wasFirst } from "./restate_errors.ts";

/** The workflow's one piece of state. It is there from a run's first pause to its end. */
export const WAITING = "waiting";

type Pending = OpenQuestions & Pick<RunEnding, "messages">;

/** What `pending` gives. A run that waits for nothing has no `status` and no `phase`. */
type Open = Pending & { run_id: string | null } & Partial<Pick<RunEnding, "status" | "phase">>;

export interface Waiting extends Pending {
  run_id: string;
  result_types: ResultTypes;
}

interface Answered {
  id: string;
  answer: Answer | "elapsed";
}

/** Whether an answer could let the run continue. */
export function waits(ending: RunEnding): boolean {
  if (ending.status === "cancelled" || ending.reason === "RunTimeBudgetExceeded") return false;
  return ["waiting", "unresolved"].includes(phaseOf(ending));
}

export function waitingOf(ending: RunEnding, result_types: ResultTypes): Waiting {
  const { run_id, messages, pending_approvals, pending_interactions, unresolved_effects, pending_waits } = ending;
  return { run_id, messages, pending_approvals, pending_interactions, unresolved_effects, pending_waits, result_types };
}

export function resultTypes(program: Program, { unresolved_effects }: RunEnding): ResultTypes {
  return Object.fromEntries(unresolved_effects.map(({ tool_ref }) => [tool_ref, resultType(program, tool_ref)]));
}

/**
 * Waits on a durable promise for each question and on a timer for the first deadline, and returns the first answer. No
 * worker is needed meanwhile.
 */
export async function firstAnswer(context: WorkflowContext, waiting: Waiting): Promise<Answered> {
  const answerTo = (id: string): RestatePromise<Answered> =>
    context.promise<Answer>(id).get().map((answer) => ({ id, answer: answer! }));
  const answers = questionsOf(waiting).map(({ id }) => answerTo(id));
  const [deadline] = deadlinesOf(waiting);
  if (!deadline) return await RestatePromise.race(answers);

  // Restate stores the instant that a sleep ends, so on a replay this duration is ignored.
  const timer = context.sleep(Math.max(0, deadline.at - Date.now()));
  const answered = await RestatePromise.race([...answers, timer]);
  if (answered) return answered;
  const { kind, id } = deadline.question;
  if (kind === "wait") return { id, answer: "elapsed" };
  await wasFirst(context.promise<Answer>(id).resolve({ decision: "expired" }));
  return await answerTo(id);
}

/** The questions that are still open. A run that is running, has ended or was never started has none. */
export async function pending(context: WorkflowSharedContext): Promise<Open> {
  return await stillOpen(context, await context.get<Waiting>(WAITING));
}

/** Validates an answer and resolves its question's promise. If it is refused, the question stays open. */
export async function giveAnswer(
  host: OpenHost,
  context: WorkflowSharedContext,
  read: () => GivenAnswer,
): Promise<Answered> {
  const waiting = await context.get<Waiting>(WAITING);
  const open = await stillOpen(context, waiting);
  // The entry's name is part of what Restate has stored.
  const validated = await context.run("judge", (): Answered | { failure: Failure } => {
    try {
      const given = read();
      if (waiting && "resolution" in given && given.resolution.outcome === "applied") checkTypes(host.program, waiting);
      return validateAnswer(host, open, given);
    } catch (thrown) {
      return { failure: reworded(toFailure(asToubaError(thrown)), open) };
    }
  });
  if ("failure" in validated) throw refusal(validated.failure);
  if (await wasFirst(context.promise<Answer>(validated.id).resolve(validated.answer))) return validated;
  const late = new ToubaError("RunNotWaiting", "another answer came first", { help: "see what the run did with it" });
  throw refusal(late);
}

async function stillOpen(context: WorkflowSharedContext, waiting: Waiting | null): Promise<Open> {
  const questions = waiting ? questionsOf(waiting) : [];
  const answers = await RestatePromise.all(
    questions.map(({ id }) => context.promise(id).peek() as RestatePromise<unknown>),
  );
  const open = questions.filter((_, index) => answers[index] === undefined);
  const pending = {
    run_id: waiting?.run_id ?? null,
    messages: waiting?.messages ?? [],
    pending_interactions: open.filter((question) => question.kind === "interaction"),
    pending_approvals: open.filter((question) => question.kind === "approval"),
    unresolved_effects: open.filter((question) => question.kind === "effect"),
    pending_waits: waiting?.pending_waits,
  };
  const phase = phaseOf({ status: "stopped", ...pending });
  return phase === "done" ? pending : { ...pending, status: phase === "waiting" ? "stopped" : "failure", phase };
}

function checkTypes(program: Program, { result_types }: Waiting): void {
  if (Object.entries(result_types).every(([tool, type]) => type === resultType(program, tool))) return;
  throw new ToubaError("RunAirMismatch", "what the tool gives has changed since this run started", {
    help: "send this request while the workers run the program that it started with",
  });
}

function resultType(program: Program, ref: Ref): string | null {
  const tool = program.find(ref);
  return tool?.kind === "tool" ? JSON.stringify(tool.gives && schemaOfType(program, tool.gives)) : null;
}

/** Replaces help that mentions commands and flags, since those cannot reach a run in Restate. */
function reworded(failure: Failure, open: Pending): Failure {
  const helps: Partial<Record<Failure["code"], string>> = {
    RunNotWaiting: "the workflow's pending handler says what it waits for",
    RunQuestionAmbiguous: `give the "id" of one: ${questionsOf(open).map(({ id }) => id).join(", ")}`,
    HumanApprovalRoleRequired: 'have someone with that role decide, and list it in "roles"',
    HumanApprovalSignerConflict: 'have someone whom the policy allows decide, and name them in "subject_ref"',
  };
  return { ...failure, help: helps[failure.code] ?? failure.help };
}
