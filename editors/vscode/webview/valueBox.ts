import { element } from "./dom";
import { send } from "./host";

/** Shows a value, and sets it when a new one is entered. It holds still while it has the focus. */
export class ValueBox {
  readonly node: HTMLInputElement;

  constructor(name: string) {
    const title = "Type a value and press Enter to set it";
    this.node = element("input", { ariaLabel: name, title, spellcheck: false });
    this.node.addEventListener("focus", () => this.node.select());
    this.node.addEventListener("keydown", ({ key }) => {
      if (key === "Enter") send({ kind: "set", name, value: this.node.value });
      if (key === "Enter" || key === "Escape") this.node.blur();
    });
  }

  show(text: string): void {
    if (document.activeElement !== this.node) this.node.value = text;
  }
}
