import { StatusBarAlignment, type StatusBarItem, ThemeColor, window } from "vscode";
import { LANGUAGES } from "./languages";
import { boardSetting } from "./settings";
import { headline, type Status } from "./status";
import { inert, shortened } from "./text";

interface Look {
  icon: string;
  text: string;
  tooltip: string;
  command: string;
  alarm?: "warning" | "error";
}

const PHASES = {
  starting: { icon: "sync~spin" },
  live: { icon: "pulse" },
  "not applied": { icon: "warning", alarm: "warning" },
  "rolled back": { icon: "discard", alarm: "warning" },
  trapped: { icon: "error", alarm: "error" },
} as const;

const JOB_ICONS = { started: "sync~spin", passed: "pass", failed: "error", stopped: "debug-stop" };

export class StatusBar {
  private readonly state = item("state", "autolive", 3);
  private readonly board = item("board", "autolive Board", 2);
  private readonly job = item("job", "autolive Run or Test", 1);

  show(status: Status): void {
    const isEditing = window.visibleTextEditors.some(({ document }) => LANGUAGES.includes(document.languageId));
    const isWanted = isEditing || status.session !== undefined || status.job?.state === "started";
    paint(this.state, isWanted && stateLook(status));
    paint(this.board, isWanted && status.hasServer && !status.session && boardLook());
    paint(this.job, isWanted && jobLook(status));
  }

  dispose(): void {
    for (const each of [this.state, this.board, this.job]) each.dispose();
  }
}

function stateLook({ hasServer, session }: Status): Look {
  if (session) {
    return { ...PHASES[session.phase], text: headline(session), tooltip: session.news ?? "", command: "showPanel" };
  }
  return hasServer
    ? { icon: "play", text: "Go live", tooltip: "Run the program, and patch it on each save", command: "start" }
    : { icon: "warning", text: "autolive is not running", tooltip: "Start the server", command: "restartServer" };
}

function boardLook(): Look {
  return {
    icon: "circuit-board",
    text: boardSetting() || "Default board",
    tooltip: "Pick a board",
    command: "pickBoard",
  };
}

function jobLook({ job }: Status): Look | false {
  if (!job) return false;
  const text = job.state === "started" ? job.title : `${job.title}: ${job.state}`;
  return { icon: JOB_ICONS[job.state], text, tooltip: "Show the output", command: "showOutput" };
}

function item(id: string, name: string, priority: number): StatusBarItem {
  const made = window.createStatusBarItem(id, StatusBarAlignment.Left, priority);
  made.name = name;
  return made;
}

function paint(target: StatusBarItem, look: Look | false): void {
  if (!look) {
    target.hide();
    return;
  }
  target.text = `$(${look.icon}) ${inert(shortened(look.text, 60))}`;
  target.tooltip = inert(look.tooltip);
  target.command = `autolive.${look.command}`;
  target.backgroundColor = look.alarm && new ThemeColor(`statusBarItem.${look.alarm}Background`);
  target.show();
}
