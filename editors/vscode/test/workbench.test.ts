// One visit to a real VS Code, from a machine with no binary to a live program. Each step builds on the one before.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { binaryUnderTest, Home } from "./codeServer";
import { until, Workbench } from "./workbench";

/** Would be an icon, a link and an image, if it were not kept as text. */
const MARKUP = "$(bug) [a](command:b) <img src=c>";

const home = new Home("../fixture", "motor");
const read = (file: string) => readFileSync(join(home.project, file), "utf8");
const ranOwnBinary = () => existsSync(join(home.project, "own-binary.pid"));
let code: Workbench;
let hasFailed = false;

function step(name: string, work: () => Promise<void>): void {
  test(name, async (context) => {
    if (hasFailed) {
      context.skip("an earlier step failed");
      return;
    }
    try {
      await work();
    } catch (error) {
      hasFailed = true;
      await code.page.screenshot({ path: "out/failure.png" });
      throw error;
    }
  });
}

before(async () => {
  home.write("own-binary", `#!/bin/sh\necho $$ > "$0.pid"\nexec "${binaryUnderTest()}" "$@"\n`, 0o755);
  home.write(".vscode/settings.json", JSON.stringify({ "autolive.path": join(home.project, "own-binary") }));
  code = await Workbench.open(home);
});

after(() => code.close());

step("a missing binary is explained, and found once it is installed", async () => {
  await code.sees(code.notifications, /not on the PATH.*cargo install/);
  await code.openFile("main.at");
  await code.sees(code.statusBar, /autolive is not running/);
  home.installBinary();
  await code.statusBar.getByText("autolive is not running").click();
  await code.sees(code.statusBar, /Go live/);
});

step("an untrusted workspace runs nothing, and cannot choose the binary", async () => {
  const evaluate = () => code.openFile("report.zio").then(() => code.command("autolive: Evaluate Form"));
  for (const attempt of [() => code.lens(/live/i).click(), () => code.command("autolive: Flash"), evaluate]) {
    await code.command("Notifications: Clear All Notifications");
    await code.seesNo(code.notifications, /\w/);
    await attempt();
    await code.sees(code.notifications, /nothing in an untrusted workspace/);
  }
  assert.match(await code.textOf(code.statusBar), /Go live/);
  assert.ok(!ranOwnBinary());
});

step("a trusted workspace chooses the binary", async () => {
  await code.notifications.getByRole("button", { name: "Manage Trust" }).click();
  await code.page
    .getByRole("button", { name: /^Trust\b/ })
    .first()
    .click();
  await until("the workspace's own binary", ranOwnBinary);
  await code.page.getByRole("button", { name: "Close Modal Editor" }).click();
  await code.openFile("main.at");
  await code.lens(/live/i).waitFor();
});

step("a type error is shown until it is undone", async () => {
  await code.insert(4, 10, " str");
  await code.editor.locator(".squiggly-error").first().waitFor({ state: "attached" });
  await code.command("Go to Next Problem (Error, Warning, Info)");
  await code.sees(code.editor.locator(".marker-widget"), /`str`/);
  await code.page.keyboard.press("Escape");
  await code.command("File: Revert File");
  await code.editor.locator(".squiggly-error").first().waitFor({ state: "detached" });
});

step("a field is completed", async () => {
  await code.insert(15, 27, "; motor");
  await code.page.keyboard.type(".");
  await code.editor
    .locator(".suggest-widget")
    .getByRole("option", { name: /^load\b/ })
    .click();
  await code.sees(code.editor, /; motor\.load/);
  await code.command("File: Revert File");
});

step("a rename reaches the other file", async () => {
  await code.goTo(14, 22);
  await code.page.keyboard.press("F2");
  await code.page.locator(".rename-box input").fill("amplify");
  await code.page.keyboard.press("Enter");
  await code.sees(code.editor, /Motor, amplify/);
  await code.command("File: Save All Files");
  await until(
    "the new name",
    () => read("src/drive.at").includes("fn amplify(") && read("src/main.at").includes("amplify"),
  );
});

step("the board picker searches chips", async () => {
  await code.statusBar.getByText("Default board").click();
  await code.sees(code.page.locator(".quick-input-list"), /qemu:microbit/);
  await code.pick("f401ret", "STM32F401RETx");
  await code.sees(code.statusBar, /STM32F401RETx/);
  assert.match(read(".vscode/settings.json"), /"autolive.board": "STM32F401RETx"/);
  await code.command("autolive: Pick Board");
  await code.page.getByPlaceholder("Pick a board").waitFor();
  await code.pick("", "Default");
  await code.sees(code.statusBar, /Default board/);
});

step("a name stays text in the status bar and in notifications", async () => {
  const settings = read(".vscode/settings.json");
  home.write(".vscode/settings.json", JSON.stringify({ ...JSON.parse(settings), "autolive.board": MARKUP }));
  await until("the name as text", async () => (await code.textOf(code.statusBar)).includes(MARKUP));
  await code.command("autolive: Go Live");
  await until("the refusal as text", async () => (await code.textOf(code.notifications)).includes(MARKUP));
  await code.command("Notifications: Clear All Notifications");
  home.write(".vscode/settings.json", settings);
  await code.sees(code.statusBar, /Default board/);
});

step("a lens runs its test", async () => {
  await code.openFile("drive.at");
  await code.lens(/test/i).click();
  await code.sees(code.statusBar, /: passed/);
  await code.sees(code.output, /doubles/);
});

step("a lens goes live, and values appear in the text", async () => {
  await code.openFile("main.at");
  await code.lens(/live/i).click();
  await code.sees(code.statusBar, /Live on sim/);
  await code.sees(code.output, /tick \d+, limit 7/);
  const [, first = ""] = await code.sees(code.editor, /var ticks.*?([1-9]\d*)/);
  await code.sees(code.editor, new RegExp(`var ticks.*?\\b(?!${first}\\b)[1-9]`));
});

step("a lens tells what a save would do, and the save does it", async () => {
  await code.insert(8, 13, `${MARKUP} `);
  await code.sees(code.editor.locator(".codelens-decoration"), /sav.*report/i);
  await code.page.keyboard.press("Control+S");
  await code.sees(code.output, /\$\(bug\) \[a\]\(command:b\) <img src=c> tick \d+/);
  await code.sees(code.statusBar, /Live on sim · patched in \d+\.\d ms/);
});

step("the panel plots each number of a struct", async () => {
  await code.command("autolive: Show Panel");
  const motor = await code.watch("main.motor");
  const heights = async (field: string) => {
    const points = await motor.locator(".field", { hasText: field }).locator("polyline").getAttribute("points");
    return new Set(points?.split(" ").map((point) => point.split(",")[1])).size;
  };
  await until("a curve", async () => (await heights("speed")) > 3);
  assert.equal(await heights("load"), 1);

  await motor.getByLabel("main.motor.load").fill("2.5");
  await code.page.keyboard.press("Enter");
  await until("a step", async () => (await heights("load")) === 2);
  await motor.getByRole("button", { name: "Remove" }).click();
  await motor.waitFor({ state: "detached" });
});

step("the panel sets a variable, and keeps its history while hidden", async () => {
  const limit = await code.watch("main.limit");
  await limit.getByRole("textbox").fill(MARKUP);
  await code.page.keyboard.press("Enter");
  await code.sees(code.panel.getByRole("status"), /not set/);
  await limit.getByRole("textbox").fill("42");
  await code.page.keyboard.press("Enter");
  await code.sees(code.output, /limit 42/);

  await code.command("View: Show Explorer");
  await code.page.locator("iframe.webview").waitFor({ state: "hidden" });
  await code.command("autolive: Show Panel");
  await limit.locator(".low", { hasText: /^7$/ }).waitFor();
  await limit.locator(".high", { hasText: /^42$/ }).waitFor();
});

step("a patch that traps is rolled back", async () => {
  await code.insert(13, 18, "1 / (limit - 42) + ");
  await code.page.keyboard.press("Control+S");
  await code.sees(code.statusBar, /Live on sim · rolled back/);
  await code.sees(code.panel.getByRole("status"), /rolled back/);
  await code.editor.locator(".squiggly-error").first().waitFor({ state: "attached" });
});

step("a save with an error is not applied", async () => {
  await code.insert(13, 18, "nothing + ");
  await code.page.keyboard.press("Control+S");
  await code.sees(code.statusBar, /Live on sim · not applied/);
});

step("stopping ends the session and its watches", async () => {
  await code.command("autolive: Stop");
  await code.sees(code.statusBar, /Go live/);
  await code.panel.getByRole("button", { name: "Go Live" }).waitFor();
  await code.panel.getByRole("region").waitFor({ state: "detached" });
  await code.seesNo(code.editor, /var ticks.*[1-9]/);
});

step("a server that dies takes its session with it, and is replaced", async () => {
  home.write("src/main.at", readFileSync("../fixture/src/main.at", "utf8").replaceAll("boost", "amplify"));
  await code.seesNo(code.editor, /nothing/);
  await code.panel.getByRole("button", { name: "Go Live" }).click();
  await code.sees(code.statusBar, /Live on sim/);
  process.kill(Number(read("own-binary.pid")), "SIGKILL");
  await code.sees(code.statusBar, /Go live/);
  await code.command("autolive: Go Live");
  await code.sees(code.statusBar, /Live on sim/);
});

step("an unbound name in Zio is shown until it is undone", async () => {
  await code.command("autolive: Stop");
  await code.sees(code.statusBar, /Go live/);
  await code.openFile("report.zio");
  await code.insert(7, 20, "no-");
  await code.editor.locator(".squiggly-error, .squiggly-warning").first().waitFor({ state: "attached" });
  await code.command("Go to Next Problem (Error, Warning, Info)");
  await code.sees(code.editor.locator(".marker-widget"), /no-reading/);
  await code.page.keyboard.press("Escape");
  await code.command("File: Revert File");
  await code.editor.locator(".squiggly-error, .squiggly-warning").first().waitFor({ state: "detached" });
});

step("a Zio name with a hyphen is completed", async () => {
  await code.goTo(10, 1);
  await code.page.keyboard.type("(str-tri");
  await code.editor
    .locator(".suggest-widget")
    .getByRole("option", { name: /^str-trim\b/ })
    .click();
  await code.sees(code.editor, /\(str-trim/);
  await code.command("File: Revert File");
});

step("a new line of Zio is indented", async () => {
  await code.goTo(7, 16);
  await code.page.keyboard.press("Enter");
  await code.sees(code.editor, /^ {7}\(\* /m);
  await code.command("File: Revert File");
});

step("a Zio form is evaluated", async () => {
  await code.goTo(9, 3);
  await code.command("autolive: Evaluate Form");
  await code.sees(code.notifications, /=> nil/);
  await code.sees(code.output, /level 42/);
});

step("a save changes a live Zio program", async () => {
  await code.openFile("ticker.zio");
  await code.command("autolive: Go Live");
  await code.sees(code.statusBar, /Live on host/);
  await code.sees(code.output, /tick \d\d+$/m);
  await code.insert(4, 13, "new ");
  await code.page.keyboard.press("Control+S");
  await code.sees(code.output, /new tick \d\d/);
  await code.sees(code.statusBar, /Live on host · patched/);
});

step("a macro is expanded beside its call", async () => {
  await code.openFile("report.zio");
  await code.goTo(9, 3);
  await code.command("autolive: Expand Macro");
  const expansion = code.page.locator(".monaco-editor[data-uri^='autolive-expansion'] .view-lines");
  await code.sees(expansion, /\(do\s+\(println \(describe 7\)\)\s+\(println/);
});
