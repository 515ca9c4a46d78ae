import process from "node:process";
import {
  createConnection,
  Message,
  type MessageStrategy,
  type ServerCapabilities,
  type TextDocumentPositionParams,
  TextDocuments,
  TextDocumentSyncKind,
  type TextEdit,
} from "vscode-languageserver/node";
import { TextDocument } from "vscode-languageserver-textdocument";
import { format } from "../../core/compiler/format.ts";
import { VERSION } from "../../core/version.ts";
import { complete } from "./complete.ts";
import { Diagnostics } from "./diagnostics.ts";
import { hover } from "./hover.ts";
import { rename, renameable } from "./rename.ts";
import { filesNaming, type FoundSymbol, isAt, locationOf, rangeOf, referencesTo, symbolAt } from "./symbols.ts";
import { fileOf, Workspace } from "./workspace.ts";

const CAPABILITIES: ServerCapabilities = {
  textDocumentSync: { openClose: true, change: TextDocumentSyncKind.Incremental, save: true },
  documentFormattingProvider: true,
  definitionProvider: true,
  referencesProvider: true,
  hoverProvider: true,
  completionProvider: { triggerCharacters: ["."] },
  renameProvider: { prepareProvider: true },
};

/**
 * Hides the editor's process id from the library. The library would signal that process every few seconds and exit when
 * that fails, which it always does without the permission to run programs. The end of stdin already shows that the
 * editor has gone.
 */
const withoutProcessId: MessageStrategy = {
  handleMessage(message, next) {
    if (Message.isRequest(message) && message.method === "initialize") {
      Object.assign(message.params ?? {}, { processId: null });
    }
    return next(message);
  },
};

/** Speaks the Language Server Protocol on standard input and output. The library ends the process with the session. */
export function serveLanguage(): void {
  const connection = createConnection(process.stdin, process.stdout, { messageStrategy: withoutProcessId });
  const documents = new TextDocuments(TextDocument);
  const workspace = new Workspace();
  const diagnostics = new Diagnostics(workspace, (params) => void connection.sendDiagnostics(params));
  const symbolOf = ({ textDocument, position }: TextDocumentPositionParams): FoundSymbol | undefined =>
    symbolAt(workspace, fileOf(textDocument.uri), position);

  connection.onInitialize(({ workspaceFolders, rootUri }) => {
    const uris = workspaceFolders?.map(({ uri }) => uri) ?? [rootUri ?? ""];
    workspace.folders = uris.filter((uri) => uri.startsWith("file:")).map(fileOf);
    return { capabilities: CAPABILITIES, serverInfo: { name: "touba", version: VERSION } };
  });

  documents.onDidChangeContent(({ document }) => {
    workspace.buffers.set(fileOf(document.uri), { uri: document.uri, text: document.getText() });
    diagnostics.changed(fileOf(document.uri));
  });
  documents.onDidClose(({ document }) => {
    workspace.buffers.delete(fileOf(document.uri));
    diagnostics.changed(fileOf(document.uri));
  });
  // Not every editor watches the disk, so a save also picks up what has changed there.
  documents.onDidSave(({ document }) => diagnostics.changed(fileOf(document.uri)));
  connection.onDidChangeWatchedFiles(({ changes }) => changes.forEach(({ uri }) => diagnostics.changed(fileOf(uri))));

  connection.onDocumentFormatting(({ textDocument }) => formatted(documents.get(textDocument.uri)));
  connection.onHover(({ textDocument, position }) => hover(workspace, fileOf(textDocument.uri), position));
  connection.onCompletion(({ textDocument, position }) => complete(workspace, fileOf(textDocument.uri), position));
  connection.onDefinition((params) => {
    const found = symbolOf(params);
    return found ? locationOf(workspace, found.definition) : null;
  });
  connection.onReferences((params) => {
    const definition = symbolOf(params)?.definition;
    if (!definition) return null;
    return referencesTo(workspace, definition, filesNaming(workspace, definition))
      .filter((use) => params.context.includeDeclaration || !isAt(use, definition))
      .map((use) => locationOf(workspace, use));
  });
  connection.onPrepareRename((params) => rangeOf(renameable(symbolOf(params)).name));
  connection.onRenameRequest((params) => rename(workspace, renameable(symbolOf(params)), params.newName));

  documents.listen(connection);
  connection.listen();
}

/** A file that does not parse is left alone, as `touba fmt` leaves it. */
function formatted(document: TextDocument | undefined): TextEdit[] {
  if (!document) return [];
  const written = document.getText();
  const { text } = format({ file: document.uri, text: written });
  if (text === undefined || text === written) return [];
  return [{ range: { start: document.positionAt(0), end: document.positionAt(written.length) }, newText: text }];
}
