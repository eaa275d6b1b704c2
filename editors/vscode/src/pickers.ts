import { type QuickPickItem, window } from "vscode";
import type { Board } from "./protocol";
import type { Server } from "./server";
import { inert } from "./text";

interface Choice extends QuickPickItem {
  value: string;
}

function choice(value: string, description = ""): Choice {
  return { value, label: inert(value), description: inert(description) };
}

/** Gives "" for the default board. */
export function pickBoard(server: Server): Promise<string | undefined> {
  const byDefault = { value: "", label: "Default", description: "that of pac.at, or else sim" };
  return pick("Pick a board, or type a part of a chip's name", async (typed) => {
    const boards = await server.execute<Board[]>("boards", ...(typed ? [typed] : []));
    return boards && [byDefault, ...boards.map(({ name, description }) => choice(name, description))];
  });
}

export async function pickVariable(server: Server, verb: string): Promise<string | undefined> {
  const names = (await server.execute<string[]>("variables")) ?? [];
  return pick(`Pick a variable to ${verb}, or type a path such as motors[1].speed`, (typed) => {
    const isListed = names.some((name) => name.includes(typed));
    return Promise.resolve((isListed || !typed ? names : [...names, typed]).map((name) => choice(name)));
  });
}

/** Asks `search` for the choices whenever the text changes. If it has none to give, the picker closes. */
function pick(
  placeholder: string,
  search: (typed: string) => Promise<Choice[] | undefined>,
): Promise<string | undefined> {
  const picker = window.createQuickPick<Choice>();
  picker.placeholder = placeholder;
  return new Promise<string | undefined>((resolve, reject) => {
    const update = (typed: string) => {
      picker.busy = true;
      search(typed.trim()).then((choices) => {
        // A later search has overtaken this one.
        if (typed !== picker.value) return;
        picker.busy = false;
        if (choices) picker.items = choices;
        else resolve(undefined);
      }, reject);
    };
    picker.onDidChangeValue(update);
    picker.onDidAccept(() => {
      if (picker.selectedItems[0]) resolve(picker.selectedItems[0].value);
    });
    picker.onDidHide(() => resolve(undefined));
    picker.show();
    update("");
  }).finally(() => picker.dispose());
}
