import type { Caller } from "../../core/authority/request.ts";
import type { Remembered, RememberScope } from "../../core/authority/rules/remembering.ts";
import type { Database } from "./database.ts";

/**
 * An approval that a person chose to have remembered. One for a conversation is enforced from this table. One for
 * `always` is enforced by the manifest, and is listed here only so that it can be shown and revoked.
 */
export interface RememberedAnswer {
  id: number;
  scope: RememberScope;
  answer: Remembered;
  service: string | null;
  initiator: string | null;
  conversation: string | null;
  /** The owner id of the process whose exit ends the conversation, if there is one. */
  holder: string | null;
  /** The absolute path of the manifest that holds it. */
  manifest: string | null;
  by: string | null;
  at: string;
}

type Row = Omit<RememberedAnswer, "answer"> & { answer: string };

const COLUMNS = "id, scope, service, initiator, conversation, holder, manifest, who AS by, at, answer";

/** The table of remembered approvals. Call the methods that write inside a transaction. */
export class RememberedAnswers {
  constructor(private readonly database: Database) {}

  add(
    { scope, service, initiator, conversation, holder, manifest, by, at, answer }: Omit<RememberedAnswer, "id">,
  ): void {
    this.database.run(
      "INSERT INTO remembered VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      ...[scope, answer.subject, service, initiator, conversation, holder, manifest, by, at, JSON.stringify(answer)],
    );
  }

  /** Two identities may give a conversation the same name, and each has its own. */
  inConversation({ initiator, conversation }: Caller, subject: string): Remembered[] {
    if (conversation === undefined) return [];
    const where = "conversation = ? AND subject = ? AND initiator IS ?";
    return this.#select(where, conversation, subject, initiator ?? null).map(({ answer }) => answer);
  }

  /** Newest first. */
  list(service: string | undefined): RememberedAnswer[] {
    return this.#select("?1 IS NULL OR service = ?1", service ?? null);
  }

  remove(id: number): void {
    this.database.run("DELETE FROM remembered WHERE id = ?", id);
  }

  has(conversation: string): boolean {
    return this.database.get("SELECT 1 FROM remembered WHERE conversation = ?", conversation) !== undefined;
  }

  endConversation(conversation: string): void {
    this.database.run("DELETE FROM remembered WHERE conversation = ?", conversation);
  }

  #select(where: string, ...values: (string | null)[]): RememberedAnswer[] {
    return this.database.all<Row>(`SELECT ${COLUMNS} FROM remembered WHERE ${where} ORDER BY id DESC`, ...values)
      .map((row) => ({ ...row, answer: this.database.parse("a remembered answer", row.answer) }));
  }
}
