// Joins the server to the parts of the window.

import { commands, type ExtensionContext, Uri, window, workspace } from "vscode";
import { registerCommands } from "./commands";
import { Expansions } from "./forms";
import { Output } from "./output";
import { Panel } from "./panel";
import { Server } from "./server";
import { advanced, type Status } from "./status";
import { StatusBar } from "./statusBar";

let stopServer: (() => Promise<void>) | undefined;

export function activate(context: ExtensionContext): void {
  const [server, output, statusBar] = [new Server(), new Output(), new StatusBar()];
  const panel = new Panel(Uri.joinPath(context.extensionUri, "dist"));
  const expansions = new Expansions();
  let status: Status = { hasServer: false };
  context.subscriptions.push(
    output,
    statusBar,
    expansions,
    ...registerCommands(server, output, expansions),
    window.registerWebviewViewProvider("autolive.panel", panel),
    window.onDidChangeVisibleTextEditors(() => statusBar.show(status)),
    workspace.onDidChangeConfiguration(async (change) => {
      if (!change.affectsConfiguration("autolive")) return;
      statusBar.show(status);
      await (change.affectsConfiguration("autolive.path") ? server.restart() : server.sendSettings());
    }),
    server.onReport((report) => {
      output.add(report);
      panel.add(report);
      const next = advanced(status, report);
      if (next === status) return;
      status = next;
      statusBar.show(status);
      panel.show(status.session);
      void commands.executeCommand("setContext", "autolive.isLive", status.session !== undefined);
    }),
  );
  stopServer = () => server.stop();
  void server.restart();
}

export async function deactivate(): Promise<void> {
  await stopServer?.();
}
