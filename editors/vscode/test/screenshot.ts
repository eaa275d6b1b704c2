// Makes the picture in the README: `fixtures/pid`, live, with one edit saved and one not yet.

import assert from "node:assert/strict";
import { Home } from "./codeServer";
import { until, Workbench } from "./workbench";

/** Drags the top edge of the output down, to make room for the program. */
async function lowerOutput({ page }: Workbench): Promise<void> {
  const box = await page.locator(".part.panel").boundingBox();
  assert.ok(box);
  await page.mouse.move(box.x + 300, box.y);
  await page.mouse.down();
  await page.mouse.move(box.x + 300, box.y + 170, { steps: 4 });
  await page.mouse.up();
}

async function arrange(code: Workbench): Promise<void> {
  const replaceTarget = async (target: string) => {
    await code.goTo(6, 16);
    await code.page.keyboard.press("Shift+End");
    await code.page.keyboard.insertText(target);
  };
  const runsUntil = (second: number) => code.sees(code.output, new RegExp(`\\b${second} s:`));

  await code.openFile("main.at");
  await code.command("autolive: Show Panel");
  await code.panel.getByRole("button", { name: "Go Live" }).click();
  await code.sees(code.statusBar, /Live on sim/);
  await lowerOutput(code);
  const oven = await code.watch("main.main.air");
  await code.watch("main.main.pid");
  for (const [second, target] of [
    [10, "55.0"],
    [21, "95.0"],
  ] as const) {
    await runsUntil(second);
    await replaceTarget(target);
    await code.page.keyboard.press("Control+S");
  }
  await runsUntil(28);
  await replaceTarget("70.0");
  await code.page.mouse.move(24, 600);
  await code.sees(code.editor.locator(".codelens-decoration"), /sav/i);
  await until("a full plot", async () =>
    (await oven.locator("polyline").first().getAttribute("points"))?.startsWith("0.00"),
  );
}

async function main(): Promise<void> {
  const home = new Home("../../fixtures/pid", "pid");
  home.installBinary();
  const code = await Workbench.open(home, "--disable-workspace-trust");
  try {
    await arrange(code);
    await code.page.screenshot({ path: "../../docs/images/vscode.png" });
  } finally {
    await code.close();
  }
}

void main();
