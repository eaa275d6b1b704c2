// What the server adds to the Language Server Protocol. Only the fields that this client reads are here.

export type LiveEvent = { summary: string } & (
  | { event: "started"; board: string }
  | { event: "output"; text: string }
  | { event: "patched"; total_us: number }
  | { event: "value"; name: string; text: string; value: unknown }
  | { event: "unwatched"; name: string }
  | { event: "unchanged" | "rejected" | "trap" | "rolled_back" | "notice" | "status" }
);

export type SessionChange = { state: "starting"; board: string; entry: string } | { state: "stopped" };

export type JobState = "started" | "passed" | "failed" | "stopped";

export type JobChange = { title: string } & ({ state: JobState } | { text: string });

/** All that the rest of the extension hears from the server. */
export type Report =
  | ({ kind: "event" } & LiveEvent)
  | ({ kind: "session" } & SessionChange)
  | ({ kind: "job" } & JobChange)
  | { kind: "evaluation"; text: string }
  | { kind: "server"; isRunning: boolean };

/** What came of running one Zio form. */
export type Evaluation = { output: string } & ({ value: string } | { error: string });

export interface Board {
  name: string;
  description: string;
}

/** The argument of the commands that run a program. */
export interface Launch {
  path?: string;
}
