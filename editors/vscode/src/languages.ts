/** The ids of the languages that the server knows. Each has a folder in `languages`, and entries in `package.json`. */
export const LANGUAGES = ["auto", "zio"];
