/** Breaks up `$(icon)` and `[link](command:…)`, which VS Code would act on in labels and notifications. */
export function inert(text: string): string {
  return text.replace(/([$\]])\(/g, "$1\u200b(");
}

export function shortened(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most)}…` : text;
}
