import type { Curve } from "../shared/curve";
import { WINDOW_MS } from "../shared/history";
import { element } from "./dom";

const SVG = "http://www.w3.org/2000/svg";

export class Plot {
  private readonly line = document.createElementNS(SVG, "polyline");
  private readonly high = element("span", { className: "high" });
  private readonly low = element("span", { className: "low" });
  readonly node = element("div", { className: "plot", role: "img", title: `The last ${WINDOW_MS / 1000} seconds` });

  constructor() {
    const picture = document.createElementNS(SVG, "svg");
    picture.setAttribute("viewBox", "0 -6 100 112");
    picture.setAttribute("preserveAspectRatio", "none");
    picture.append(this.line);
    this.node.append(picture, this.high, this.low);
  }

  draw({ points, low, high }: Curve): void {
    this.line.setAttribute("points", points.map(([x, y]) => `${x.toFixed(2)},${y.toFixed(2)}`).join(" "));
    this.high.textContent = rounded(high);
    this.low.textContent = rounded(low);
  }
}

function rounded(value: number): string {
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(4)));
}
