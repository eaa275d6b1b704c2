// The commands on the Zio form at the cursor.

import { EventEmitter, Uri, ViewColumn, window, workspace } from "vscode";
import type { TextDocumentPositionParams } from "vscode-languageclient/node";
import type { Output } from "./output";
import type { Evaluation } from "./protocol";
import type { Server } from "./server";
import { inert, shortened } from "./text";

/** Its extension gives it its language, and its scheme keeps it read-only and from the server. */
const EXPANSION = Uri.parse("autolive-expansion:/expansion.zio");

/** The one document that shows the latest expansion. */
export class Expansions {
  private text = "";
  private readonly changes = new EventEmitter<Uri>();
  private readonly provider = workspace.registerTextDocumentContentProvider(EXPANSION.scheme, {
    onDidChange: this.changes.event,
    provideTextDocumentContent: () => this.text,
  });

  async show(server: Server): Promise<void> {
    const text = await server.execute<string | null>("expandMacro", cursor());
    if (text === null) void window.showInformationMessage("There is no macro call at the cursor.");
    if (typeof text !== "string") return;
    this.text = text;
    this.changes.fire(EXPANSION);
    await window.showTextDocument(EXPANSION, { viewColumn: ViewColumn.Beside, preserveFocus: true });
  }

  dispose(): void {
    this.provider.dispose();
    this.changes.dispose();
  }
}

export async function evaluate(server: Server, output: Output): Promise<void> {
  const answer = await server.execute<Evaluation | null>("evaluate", cursor());
  if (answer === null) void window.showInformationMessage("There is no form at the cursor.");
  if (!answer) return;
  const outcome = "error" in answer ? answer.error : `=> ${answer.value}`;
  const printed = answer.output ? answer.output.replace(/\n$/, "").split("\n") : [];
  for (const text of [...printed, outcome]) output.add({ kind: "evaluation", text });
  if (answer.output) output.show();
  const message = inert(shortened(outcome.split("\n")[0] ?? "", 200));
  void ("error" in answer ? window.showErrorMessage(message) : window.showInformationMessage(message));
}

function cursor(): TextDocumentPositionParams {
  const editor = window.activeTextEditor;
  if (editor?.document.languageId !== "zio" || editor.document.uri.scheme !== "file") {
    throw new Error("Put the cursor in a .zio file first.");
  }
  const { line, character } = editor.selection.active;
  return { textDocument: { uri: editor.document.uri.toString() }, position: { line, character } };
}
