// The language client, with what differs from its defaults.

import { type LogOutputChannel, window } from "vscode";
import {
  type DynamicFeature,
  ExecuteCommandRequest,
  LanguageClient,
  MessageType,
  type Middleware,
  ShowMessageNotification,
  ShowMessageRequest,
  type StaticFeature,
} from "vscode-languageclient/node";
import { LANGUAGES } from "./languages";
import { serverSettings } from "./settings";
import { inert } from "./text";

const middleware: Middleware = {
  async provideCodeLenses(document, token, next) {
    const lenses = await next(document, token);
    for (const { command } of lenses ?? []) {
      if (command) command.title = inert(command.title);
    }
    return lenses;
  },
};

export class Client extends LanguageClient {
  constructor(binary: string, outputChannel: LogOutputChannel) {
    const documentSelector = LANGUAGES.map((language) => ({ language, scheme: "file" }));
    const options = { documentSelector, initializationOptions: serverSettings, middleware, outputChannel };
    super("autolive", "autolive", { command: binary, args: ["lsp"] }, options);
    this.onNotification(ShowMessageNotification.type, ({ type, message }) => {
      if (type === MessageType.Error) void window.showErrorMessage(inert(message));
      else if (type === MessageType.Warning) void window.showWarningMessage(inert(message));
      else void window.showInformationMessage(inert(message));
    });
    // The server waits for the answer, so the question must not slip away as a notification does.
    this.onRequest(ShowMessageRequest.type, async ({ message, actions = [] }) => {
      const items = actions.map((action) => ({
        title: action.title,
        isCloseAffordance: action.title === "No",
        action,
      }));
      return (await window.showWarningMessage(message, { modal: true }, ...items))?.action ?? null;
    });
  }

  /** The extension registers the server's commands itself, so that they check for trust and exist with no server. */
  override registerFeature(feature: StaticFeature | DynamicFeature<unknown>): void {
    if ("registrationType" in feature && feature.registrationType.method === ExecuteCommandRequest.method) return;
    super.registerFeature(feature);
  }
}
