import { ConfigurationTarget, workspace } from "vscode";

const section = () => workspace.getConfiguration("autolive");

/** VS Code leaves out the value of an untrusted workspace, since `package.json` lists this setting as restricted. */
export const binarySetting = () => section().get<string | null>("path") ?? "";

export const boardSetting = () => section().get<string | null>("board") ?? "";

export async function setBoard(board: string): Promise<void> {
  const target = workspace.workspaceFolders ? ConfigurationTarget.Workspace : ConfigurationTarget.Global;
  // An empty name is written out only where it has to override the user's own setting.
  const overrides = target === ConfigurationTarget.Workspace && section().inspect("board")?.globalValue;
  await section().update("board", board || overrides ? board : undefined, target);
}

export function serverSettings(): object {
  const isOn = (name: string) => section().get(name) !== false;
  return {
    board: boardSetting() || null,
    lenses: isOn("lenses"),
    hints: { types: isOn("hints.types"), parameters: isOn("hints.parameters"), values: isOn("hints.values") },
  };
}
