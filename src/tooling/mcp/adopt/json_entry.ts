import { findNodeAtLocation, getNodeValue, type Node, parseTree, visit } from "jsonc-parser";
import { isSame } from "../../../core/json/is_same.ts";
import { oneLineJson } from "./one_line_json.ts";

/**
 * Gives the object at `path` these fields. Nothing outside it changes, and an unchanged field keeps its text. Every
 * comment is kept, above the field that it was in or in front of.
 */
export function replaceJsonEntry(text: string, path: string[], fields: Record<string, unknown>): string {
  const entry = findNodeAtLocation(parseTree(text, [], { allowTrailingComma: true })!, path)!;
  const comments = commentsIn(text, entry);
  const commentsBefore = (offset: number): string[] => {
    const count = comments.filter((comment) => comment.offset < offset).length;
    return comments.splice(0, count).map((comment) => comment.text);
  };
  const lines: { text: string; isField?: true }[] = [];
  const addComments = (texts: string[]): unknown => lines.push(...texts.map((text) => ({ text })));
  const addField = (text: string): unknown => lines.push({ text, isField: true });
  const unwritten = new Map(Object.entries(fields));

  for (const property of entry.children!) {
    const [key, value] = property.children as [Node, Node];
    const end = property.offset + property.length;
    addComments(commentsBefore(property.offset));
    const inner = commentsBefore(end);
    if (isSame(getNodeValue(value), unwritten.get(key.value))) addField(text.slice(property.offset, end));
    else {
      addComments(inner);
      if (unwritten.has(key.value)) addField(formatField(key.value, unwritten.get(key.value)));
    }
    unwritten.delete(key.value);
  }
  for (const [key, value] of unwritten) addField(formatField(key, value));
  addComments(commentsBefore(Infinity));

  const newline = text.match(/\r?\n/)?.[0] ?? "\n";
  const outer = /^[ \t]*/.exec(text.slice(text.lastIndexOf("\n", entry.offset) + 1, entry.offset))![0];
  const unit = text.match(/^[ \t]+(?=")/m)?.[0] ?? "  ";
  const last = lines.findLast(({ isField }) => isField);
  const body = lines.map((line) => newline + outer + unit + line.text + (line.isField && line !== last ? "," : ""));
  return `${text.slice(0, entry.offset)}{${body.join("")}${newline}${outer}}${text.slice(entry.offset + entry.length)}`;
}

function formatField(key: string, value: unknown): string {
  return `${JSON.stringify(key)}: ${oneLineJson(value)}`;
}

function commentsIn(text: string, node: Node): { offset: number; text: string }[] {
  const comments: { offset: number; text: string }[] = [];
  visit(text, {
    onComment(offset, length): void {
      const isInside = offset > node.offset && offset < node.offset + node.length;
      if (isInside) comments.push({ offset, text: text.slice(offset, offset + length) });
    },
  });
  return comments;
}
