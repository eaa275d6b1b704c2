// Every command. Lenses, menus, the palette and the panel all come through here.

import { commands, type Disposable, Uri, window, workspace } from "vscode";
import { evaluate, type Expansions } from "./forms";
import { LANGUAGES } from "./languages";
import type { Output } from "./output";
import { pickBoard, pickVariable } from "./pickers";
import type { Launch } from "./protocol";
import type { Server } from "./server";
import { setBoard } from "./settings";
import { inert } from "./text";

type Handler = (...args: never[]) => unknown;

export function registerCommands(server: Server, output: Output, expansions: Expansions): Disposable[] {
  const launcher = (command: string) => async (given?: Launch | Uri | string) => {
    if (isTrusted()) await server.execute(command, launchOf(given));
  };
  const showPanel = () => commands.executeCommand("autolive.panel.focus", { preserveFocus: true });
  const handlers: Record<string, Handler> = {
    start: launcher("start"),
    flash: launcher("flash"),
    run: launcher("run"),
    test: launcher("test"),
    stop: () => server.execute("stop"),
    restart: () => server.execute("restart"),
    status() {
      output.show();
      return server.execute("status");
    },
    async watch(name?: string) {
      name ??= await pickVariable(server, "watch");
      if (!name) return;
      await server.execute("watch", name);
      await showPanel();
    },
    unwatch: (...name: string[]) => server.execute("unwatch", ...name),
    async set(name?: string, value?: string) {
      name ??= await pickVariable(server, "set");
      if (!name) return;
      value ??= await window.showInputBox({ prompt: inert(`The new value of ${name}, written as a watch shows it`) });
      if (value) await server.execute("set", name, value);
    },
    async pickBoard() {
      const board = await pickBoard(server);
      if (board !== undefined) await setBoard(board);
    },
    expandMacro: () => expansions.show(server),
    async evaluate() {
      if (isTrusted()) await evaluate(server, output);
    },
    showOutput: () => output.show(),
    showPanel,
    restartServer: () => server.restart(),
  };
  return Object.entries(handlers).map(([name, handler]) =>
    commands.registerCommand(`autolive.${name}`, async (...args: never[]) => {
      try {
        await handler(...args);
      } catch (error) {
        void window.showErrorMessage(inert(error instanceof Error ? error.message : String(error)));
      }
    }),
  );
}

/** A lens says what to run, a menu gives its file, and the palette gives nothing. */
function launchOf(given: Launch | Uri | string | undefined): Launch {
  if (given instanceof Uri) return { path: given.fsPath };
  if (typeof given === "string") return { path: given };
  const editor = [window.activeTextEditor, ...window.visibleTextEditors].find(
    (each) => each?.document.uri.scheme === "file" && LANGUAGES.includes(each.document.languageId),
  );
  return { path: editor?.document.uri.fsPath, ...given };
}

function isTrusted(): boolean {
  if (workspace.isTrusted) return true;
  void window
    .showWarningMessage("autolive runs and flashes nothing in an untrusted workspace.", "Manage Trust")
    .then((choice) => choice && commands.executeCommand("workbench.trust.manage"));
  return false;
}
