// What is going on, as worked out from the server's reports.

import type { JobState, LiveEvent, Report } from "./protocol";

export interface Session {
  board: string;
  phase: "starting" | "live" | "not applied" | "trapped" | "rolled back";
  /** From the save to the last patch's taking effect. */
  patchMs?: number;
  /** The summary of the last event that a user should know of. */
  news?: string;
}

export interface Status {
  hasServer: boolean;
  session?: Session | undefined;
  job?: { title: string; state: JobState } | undefined;
}

/** Gives the same object if the report changes nothing, as most do not. */
export function advanced(status: Status, report: Report): Status {
  switch (report.kind) {
    case "server":
      return { hasServer: report.isRunning };
    case "evaluation":
      return status;
    case "session":
      if (report.state === "stopped") return { ...status, session: undefined };
      return {
        ...status,
        session: { board: report.board, phase: "starting" },
        job: status.job?.state === "started" ? status.job : undefined,
      };
    case "job":
      return "state" in report ? { ...status, job: { title: report.title, state: report.state } } : status;
    case "event": {
      const change = status.session && changeOf(status.session, report);
      return status.session && change
        ? { ...status, session: { ...status.session, ...change, news: report.summary } }
        : status;
    }
  }
}

function changeOf({ phase }: Session, event: LiveEvent): Partial<Session> | undefined {
  switch (event.event) {
    case "started":
      return { phase: "live", board: event.board };
    case "patched":
      return { phase: "live", patchMs: event.total_us / 1000 };
    case "unchanged":
      return phase === "not applied" ? { phase: "live" } : {};
    case "rejected":
      return { phase: "not applied" };
    case "trap":
      return { phase: "trapped" };
    case "rolled_back":
      return { phase: "rolled back" };
    case "notice":
    case "status":
      return {};
    default:
      return undefined;
  }
}

export function headline({ board, phase, patchMs }: Session): string {
  if (phase === "starting") return `Starting on ${board}`;
  const detail = phase === "live" ? patchMs !== undefined && `patched in ${patchMs.toFixed(1)} ms` : phase;
  return detail ? `Live on ${board} · ${detail}` : `Live on ${board}`;
}
