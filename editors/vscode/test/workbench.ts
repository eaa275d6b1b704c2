// What a user does in the window, and sees there.

import { setTimeout } from "node:timers/promises";
import { type Browser, chromium, type FrameLocator, type Locator, type Page } from "playwright-core";
import { type Home, programPath, startCodeServer } from "./codeServer";

const PATIENCE_MS = 60_000;

const CHROMIUM_FLAGS = [
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  "--no-proxy-server",
  "--disable-gpu",
  "--disable-quic",
];

export async function until(what: string, condition: () => unknown): Promise<void> {
  const end = Date.now() + PATIENCE_MS;
  while (!(await condition())) {
    if (Date.now() > end) throw new Error(`gave up waiting for ${what}`);
    await setTimeout(50);
  }
}

export class Workbench {
  readonly editor: Locator;
  readonly output: Locator;
  readonly statusBar: Locator;
  readonly notifications: Locator;
  readonly panel: FrameLocator;

  private constructor(
    readonly page: Page,
    readonly close: () => Promise<void>,
  ) {
    this.editor = page.locator(".part.editor .monaco-editor:is([data-uri$='.at'], [data-uri$='.zio'])");
    this.output = page.locator(".part.panel .view-lines");
    this.statusBar = page.locator(".part.statusbar");
    this.notifications = page.locator(".notifications-toasts");
    this.panel = page.frameLocator("iframe.webview").frameLocator("#active-frame");
  }

  static async open(home: Home, ...flags: string[]): Promise<Workbench> {
    const server = await startCodeServer(home, ...flags);
    let browser: Browser | undefined;
    const close = async () => {
      await browser?.close();
      await server.stop();
      home.remove();
    };
    try {
      browser = await chromium.launch({ executablePath: programPath("chromium"), args: CHROMIUM_FLAGS });
      const page = await browser.newPage({ viewport: { width: 1280, height: 860 } });
      page.setDefaultTimeout(PATIENCE_MS);
      await page.goto(`${server.url}?folder=${encodeURIComponent(home.project)}`);
      await page.getByRole("treeitem", { name: "pac.at" }).waitFor();
      return new Workbench(page, close);
    } catch (error) {
      await close();
      throw error;
    }
  }

  /** Waits for a text, and gives the match. The editor draws spaces as no-break spaces. */
  async sees(place: Locator, pattern: RegExp): Promise<RegExpExecArray> {
    let text = "";
    const isThere = async () => pattern.test((text = await this.textOf(place)));
    await until(String(pattern), isThere).catch((error: unknown) => {
      throw new Error(`${String(error)} in:\n${text}`);
    });
    return pattern.exec(text) as RegExpExecArray;
  }

  async seesNo(place: Locator, pattern: RegExp): Promise<void> {
    await until(`the end of ${String(pattern)}`, async () => !pattern.test(await this.textOf(place)));
  }

  async textOf(place: Locator): Promise<string> {
    return (await place.allInnerTexts())
      .join("\n")
      .replaceAll("\u00a0", " ")
      .replace(/[\u200b\u200c]/g, "");
  }

  /** Types into the open picker, and clicks the row with the label. */
  async pick(typed: string, label: string | RegExp): Promise<void> {
    const picker = this.page.locator(".quick-input-widget");
    await picker.locator("input[type=text]").fill(typed);
    await picker.locator(".label-name").getByText(label, { exact: true }).first().click();
  }

  async command(title: string): Promise<void> {
    await this.page.locator(".command-center-center").click();
    await this.pick(`>${title}`, title);
  }

  async openFile(name: string): Promise<void> {
    await this.page.locator(".command-center-center").click();
    await this.pick(name, name);
    await this.page.locator(`.part.editor .monaco-editor.focused[data-uri$='/${name}']`).waitFor();
  }

  /** Puts the cursor in the editor. Lines and columns count from 1. */
  async goTo(line: number, column: number): Promise<void> {
    await this.page.locator(".command-center-center").click();
    await this.page.locator(".quick-input-widget input[type=text]").fill(`:${line}:${column}`);
    await this.sees(this.page.locator(".quick-input-list"), new RegExp(`line ${line}\\b`));
    await this.page.keyboard.press("Enter");
    await this.sees(this.statusBar, new RegExp(`Ln ${line}, Col ${column}\\b`));
  }

  async insert(line: number, column: number, text: string): Promise<void> {
    await this.goTo(line, column);
    await this.page.keyboard.insertText(text);
  }

  lens(title: RegExp): Locator {
    return this.editor.locator(".codelens-decoration a").filter({ hasText: title }).first();
  }

  async watch(name: string): Promise<Locator> {
    await this.panel.getByRole("button", { name: "Watch a Variable" }).click();
    await this.page.getByPlaceholder("Pick a variable").waitFor();
    await this.pick(name, name);
    return this.panel.getByRole("region", { name: `Watch of ${name}`, exact: true });
  }
}
