//! Sorts a target's one stream of output by the marks in it.

use autolive_vm::service::{IMPORT_CALL, PLAIN_OUTPUT};

use crate::Happening;

#[derive(Default)]
pub(crate) struct Output {
    /// The last mark, unless plain output has been taken up again.
    mark: Option<u8>,
    marked: Vec<u8>,
    /// The program's result, or the message of its trap.
    last_words: Vec<u8>,
}

impl Output {
    pub(crate) fn sort(&mut self, bytes: &[u8], happenings: &mut Vec<Happening>) {
        for part in bytes.split_inclusive(|&byte| byte >= PLAIN_OUTPUT) {
            let mark = part.last().copied().filter(|&byte| byte >= PLAIN_OUTPUT);
            let text = &part[..part.len() - usize::from(mark.is_some())];
            match self.mark {
                None => happenings.extend((!text.is_empty()).then(|| Happening::Output(text.to_vec()))),
                Some(IMPORT_CALL) => self.marked.extend(text),
                Some(_) => self.last_words.extend(text),
            }
            let Some(mark) = mark else { continue };
            if mark > IMPORT_CALL {
                self.last_words.clear();
            }
            if std::mem::replace(&mut self.mark, Some(mark).filter(|&mark| mark != PLAIN_OUTPUT)) == Some(IMPORT_CALL) {
                happenings.push(Happening::Notice(format!(
                    "called {}",
                    String::from_utf8_lossy(&std::mem::take(&mut self.marked))
                )));
            }
        }
    }

    pub(crate) fn take_last_words(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.last_words)).into_owned()
    }
}
