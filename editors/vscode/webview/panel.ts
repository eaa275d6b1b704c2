// The page in the panel of watches.

import { History } from "../shared/history";
import type { ToPanel } from "../shared/messages";
import { element, reconcile } from "./dom";
import { send } from "./host";
import { WatchView } from "./watchView";

/** As often as the server samples. */
const DRAW_MS = 100;

const history = new History();
const views = new Map<string, WatchView>();
/** The extension's clock, less this page's. */
let clockOffset = 0;

const headline = element("p", { className: "headline" });
const list = element("main", {});
const start = element("button", { hidden: true, onclick: () => send({ kind: "start" }) }, "Go Live");
const add = element("button", { hidden: true, onclick: () => send({ kind: "watch" }) }, "Watch a Variable…");
const news = element("p", { className: "news", role: "status" });

function receive(message: ToPanel): void {
  switch (message.kind) {
    case "session":
      headline.textContent = message.headline ?? "Go live to watch, plot and set the program's variables.";
      news.textContent = message.news ?? "";
      start.hidden = message.headline !== undefined;
      add.hidden = !start.hidden;
      break;
    case "samples":
      clockOffset = message.now - performance.now();
      history.add(message.watch);
      break;
    case "unwatched":
      history.watches.delete(message.name);
  }
}

function draw(): void {
  reconcile(list, views, [...history.watches.keys()], (name) => new WatchView(name));
  for (const [name, watch] of history.watches) views.get(name)?.draw(watch, performance.now() + clockOffset);
}

document.body.append(headline, list, start, add, news);
window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => receive(data));
setInterval(draw, DRAW_MS);
send({ kind: "ready" });
