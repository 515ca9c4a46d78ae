import * as v from "valibot";
import { flatten } from "../air/flatten.ts";
import type { Program } from "../air/program.ts";
import type { Code } from "../errors/codes.ts";
import { nearest } from "../errors/nearest.ts";
import { ToubaError } from "../errors/touba_error.ts";
import { isObject } from "../json/is_object.ts";
import { isSame } from "../json/is_same.ts";
import type { JsonDocument } from "../json/jsonc.ts";
import { checkShape, dictionary, object } from "../json/shape.ts";
import { ANSWER_FIELDS } from "./answer_shapes.ts";
import { isInBranch } from "./journal_keys.ts";
import type { HumanDecision, PendingApproval, PendingInteraction } from "./questions.ts";

interface PresetDecision extends HumanDecision {
  arguments?: unknown;
}

const { decision: word, comment, subject_ref, roles } = ANSWER_FIELDS;
const signed = object({ decision: word, comment, subject_ref, roles, arguments: v.optional(v.unknown()) });
const bare = v.pipe(word, v.transform((decision): PresetDecision => ({ decision })));
const decision = v.lazy((input) => isObject(input) ? signed : bare);

/** Decisions and answers given before the run asks. Each serves one occurrence; a list serves several in turn. */
export class PresetAnswers {
  readonly #decisions: Map<string, PresetDecision[]>;
  readonly #inputs: Map<string, string[]>;

  constructor(program: Program, decisions?: JsonDocument, inputs?: JsonDocument) {
    this.#decisions = read(decisions, decision, "InvalidHumanDecisions", () => refsOf(program, "approval"));
    this.#inputs = read(inputs, v.string(), "InvalidUserInputs", () => refsOf(program, "ask"));
  }

  answer({ id, interaction_ref }: PendingInteraction): string | undefined {
    const waiting = this.#inputs.get(interaction_ref) ?? [];
    checkOrderIsKnown(id, waiting, "InvalidUserInputs");
    return waiting.shift();
  }

  decide({ id, approval_ref, context }: PendingApproval): HumanDecision | undefined {
    const waiting = this.#decisions.get(approval_ref) ?? [];
    if (waiting.length === 0) return undefined;
    checkOrderIsKnown(id, waiting.filter((each) => each.arguments === undefined), "InvalidHumanDecisions");
    const isForTool = approval_ref.startsWith("approval:tool:");
    const index = waiting.findIndex((each) =>
      each.arguments === undefined ? !isForTool || each.decision === "rejected" : isSame(each.arguments, context)
    );
    if (index === -1) {
      throw new ToubaError("HumanApprovalArgumentsMismatch", `the decision for ${approval_ref} is not for this call`, {
        help: 'give it "arguments" equal to those of the call that it approves',
      });
    }
    const { arguments: _, ...chosen } = waiting.splice(index, 1)[0]!;
    return chosen;
  }
}

/** Branches of a `parallel` ask in no fixed order, so different answers in a list would be assigned at random. */
function checkOrderIsKnown(questionId: string, answers: unknown[], code: Code): void {
  if (!isInBranch(questionId) || answers.every((answer) => isSame(answer, answers[0]))) return;
  throw new ToubaError(code, "a list of different answers cannot be matched to the branches of a parallel", {
    help: 'answer after the pause, or give each decision the "arguments" (the context) that it is for',
  });
}

function read<T>(
  document: JsonDocument | undefined,
  item: v.GenericSchema<unknown, T>,
  code: Code,
  knownRefs: () => string[],
): Map<string, T[]> {
  if (document === undefined) return new Map();
  const known = knownRefs();
  const unknown = Object.keys(isObject(document.value) ? document.value : {}).find((ref) => !known.includes(ref));
  if (unknown !== undefined) {
    const near = nearest(unknown, known) ?? known[0];
    throw new ToubaError(code, `${document.file} names a ref that the program does not have`, {
      help: near ? `did you mean ${near}?` : "remove it: the program asks for nothing of this kind",
      place: document.placeOf([unknown], "key"),
    });
  }
  const oneOrMore = v.lazy((input) => Array.isArray(input) ? v.array(item) : v.pipe(item, v.transform((one) => [one])));
  return checkShape(document, dictionary(v.string(), oneOrMore), code).value;
}

function refsOf(program: Program, kind: "approval" | "ask"): string[] {
  return program.air.declarations.flatMap((declaration) => {
    if ("body" in declaration) return flatten(declaration.body).flatMap((each) => each.kind === kind ? each.ref : []);
    // A manifest can put a policy on any tool, and any agent can ask for a review.
    const canWait = kind === "approval" && (declaration.kind === "tool" || declaration.kind === "agent");
    return canWait ? `approval:${declaration.ref}` : [];
  });
}
