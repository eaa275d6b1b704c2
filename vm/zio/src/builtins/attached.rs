//! Functions that the language documents, but that an embedder supplies with `Context::register`.

use super::{Builtin, attached};

pub(super) static TABLE: &[Builtin] = &[
    attached("(llm-complete prompt option...)", "A model's reply. Options: :temperature x, :max-tokens n, :stop s."),
    attached("(embed texts)", "A vector that holds a vector of Floats for the text, or for each of the texts."),
    attached("(board-request request x...)", "What the library zio.board is written with."),
    attached(
        "(kernel f)",
        "The typed function as native code. Raises kernel-ineligible, with the reasons, if it is not a kernel.",
    ),
];
