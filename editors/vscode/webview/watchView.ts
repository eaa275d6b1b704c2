import { curveOf } from "../shared/curve";
import type { Watch } from "../shared/history";
import { element, reconcile } from "./dom";
import { send } from "./host";
import { Plot } from "./plot";
import { ValueBox } from "./valueBox";

/** One watch: its value, and a plot for each number in it. Each plot has its own scale. */
export class WatchView {
  readonly node: HTMLElement;
  private readonly value: ValueBox;
  private readonly fields = new Map<string, FieldView>();

  constructor(private readonly name: string) {
    this.value = new ValueBox(name);
    const onclick = () => send({ kind: "unwatch", name });
    const remove = element(
      "button",
      { className: "remove", title: "Remove", ariaLabel: `Remove ${name}`, onclick },
      "×",
    );
    const header = element("header", {}, element("h2", { title: name }, name), remove);
    this.node = element("section", { ariaLabel: `Watch of ${name}` }, header, this.value.node);
  }

  draw({ text, samples }: Watch, now: number): void {
    const latest = samples.at(-1)?.fields ?? {};
    this.value.show(text);
    reconcile(this.node, this.fields, Object.keys(latest), (field) => new FieldView(this.name, field));
    for (const [field, view] of this.fields) {
      view.value?.show(String(latest[field]));
      view.plot.draw(curveOf(samples, field, now));
    }
  }
}

class FieldView {
  readonly node = element("div", { className: "field" });
  readonly plot = new Plot();
  /** A watch of a plain number has no need of a second box. */
  readonly value: ValueBox | undefined;

  constructor(name: string, field: string) {
    if (field) {
      this.value = new ValueBox(name + field);
      this.node.append(element("label", {}, element("span", {}, field.replace(/^\./, "")), this.value.node));
    }
    this.node.append(this.plot.node);
  }
}
