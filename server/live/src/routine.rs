//! The code that brings the state up to date inside a commit, and the code that undoes that if it traps.

use autolive_ir::image::Id;
use autolive_ir::{Address, Builder, Fragment};
use autolive_vm::ops::{Binary, Type};
use autolive_vm::service::Service;

/// One variable that a patch adds, initialises again, or removes.
pub(crate) struct Change {
    pub address: u32,
    pub size: u32,
    pub initialiser: Option<Id>,
    /// Where its old value is kept while the new one is made.
    pub backup: Option<u32>,
    /// For the old value, which is in the backup if there is one.
    pub releaser: Option<Id>,
}

fn copy(code: &mut Builder<Id>, to: u32, from: u32, len: u32) {
    let args = Vec::from([to, from, len].map(|word| code.word(word)));
    code.service(Service::Copy, args);
}

fn function(name: &str, body: impl FnOnce(&mut Builder<Id>)) -> Fragment<Id> {
    let mut code = Builder::new(Id::new(name, Default::default()));
    code.returns(Some(Type::I32));
    body(&mut code);
    let done = code.word(1);
    code.ret(Some(done));
    let mut draft = code.finish();
    draft.optimise();
    draft.finish()
}

/// `attention` is the address of the word that is set when a commit is forced among live frames.
pub(crate) fn routine(changes: &[Change], attention: u32) -> Fragment<Id> {
    function("(state update)", |code| {
        changes
            .iter()
            .for_each(|change| _ = change.backup.inspect(|&backup| copy(code, backup, change.address, change.size)));
        for initialiser in changes.iter().filter_map(|change| change.initialiser.clone()) {
            code.call(initialiser, Vec::new(), Some(Type::I32))
                .inspect(|&finished| code.check(finished, "an initialiser returns from `main`"));
        }
        // A live frame may have borrowed an old value, which is then left to it.
        let (attention, end) = (code.word(attention), code.block());
        let forced = code.load_word(Address::data(attention));
        let is_quiet = code.with(Binary::Eq, forced, 0);
        code.unless(is_quiet, end);
        for change in changes {
            let old = code.word(change.backup.unwrap_or(change.address));
            change.releaser.clone().map(|releaser| code.call(releaser, vec![old], None));
        }
        code.fall_into(end);
    })
}

pub(crate) fn undo(changes: &[Change]) -> Fragment<Id> {
    function("(state undo)", |code| {
        changes
            .iter()
            .for_each(|change| _ = change.backup.inspect(|&backup| copy(code, change.address, backup, change.size)));
    })
}
