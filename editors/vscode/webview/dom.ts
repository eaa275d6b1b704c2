// The page is built from nodes, never from HTML, so whatever a program names or prints stays text.

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Makes `views` hold one view for each key. Views that stay are not touched, so they keep the focus. */
export function reconcile<View extends { node: Element }>(
  parent: Element,
  views: Map<string, View>,
  keys: string[],
  make: (key: string) => View,
): void {
  for (const [key, view] of views) {
    if (keys.includes(key)) continue;
    view.node.remove();
    views.delete(key);
  }
  for (const key of keys.filter((each) => !views.has(each))) {
    const view = make(key);
    views.set(key, view);
    parent.append(view.node);
  }
}
