//! Sorts a target's one stream of output by the marks in it.

use autolive_vm::service::{IMPORT_CALL, PLAIN_OUTPUT, TRAP_MESSAGE};

use crate::Happening;

#[derive(Default)]
pub(crate) struct Output {
    /// The last mark, unless plain output has been taken up again.
    mark: Option<u8>,
    marked: Vec<u8>,
    /// The message of the first trap that has not been reported.
    last_words: Vec<u8>,
    /// Whether the next line has lost its start.
    pub skips_line: bool,
}

impl Output {
    pub(crate) fn sort(&mut self, mut bytes: &[u8], happenings: &mut Vec<Happening>) {
        if self.skips_line {
            let end = bytes.iter().position(|&byte| byte == b'\n');
            (bytes, self.skips_line) = (end.map_or(&[][..], |end| &bytes[end + 1..]), end.is_none());
        }
        for part in bytes.split_inclusive(|&byte| byte >= PLAIN_OUTPUT) {
            let mark = part.last().copied().filter(|&byte| byte >= PLAIN_OUTPUT);
            let text = &part[..part.len() - usize::from(mark.is_some())];
            match self.mark {
                None => happenings.extend((!text.is_empty()).then(|| Happening::Output(text.to_vec()))),
                Some(_) => self.marked.extend(text),
            }
            let Some(mark) = mark else { continue };
            match std::mem::replace(&mut self.mark, Some(mark).filter(|&mark| mark != PLAIN_OUTPUT)) {
                Some(IMPORT_CALL) => {
                    happenings.push(Happening::Notice(format!("called {}", String::from_utf8_lossy(&self.marked))))
                }
                Some(TRAP_MESSAGE) if self.last_words.is_empty() => self.last_words.append(&mut self.marked),
                _ => {}
            }
            self.marked.clear();
        }
    }

    /// No mark follows a result.
    pub(crate) fn take_result(&mut self) -> String {
        self.mark = None;
        String::from_utf8_lossy(&std::mem::take(&mut self.marked)).into_owned()
    }

    pub(crate) fn take_last_words(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.last_words)).into_owned()
    }
}
