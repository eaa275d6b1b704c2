//! Output and files, all through the host.

use std::io;
use std::path::Path;

use super::{Builtin, scoped};
use crate::heap::Gc;
use crate::value::{Style, Value};
use crate::vm::{Namespace, Outcome, Vm};
use crate::{Error, IoHost};

pub(super) static TABLE: &[Builtin] = &[
    scoped("(print x...)", "Writes the arguments, with a space between them.", |vm, from, all| {
        let text = vm.joined(all, " ", Style::Display)?;
        vm.output(from, |host| host.print(&text))
    }),
    scoped("(println x...)", "print, and then ends the line.", |vm, from, all| line(vm, from, all, Style::Display)),
    scoped("(prn x...)", "Writes a line in the pretty layout.", |vm, from, all| line(vm, from, all, Style::Pretty)),
    scoped("(pprint x)", "Writes x in the pretty layout.", |vm, from, all| line(vm, from, all, Style::Pretty)),
    scoped("(progress text)", "Tells a user at a terminal how a long task is doing. nil ends it.", |vm, from, a| {
        let status = a[0].is_true().then(|| a[0].str()).transpose()?;
        vm.output(from, |host| {
            host.progress(status.map(|text| text.as_str()));
            Ok(())
        })
    }),
    scoped("(read-line)", "A line of input without its ending, or nil at the end.", |vm, from, _| {
        let line = vm.io(from, "read a line", |host| host.read_line());
        vm.check_interrupt()?;
        Ok(line?.map_or(Value::Nil, |line| vm.heap.string(line)))
    }),
    scoped("(slurp path)", "The text of a file.", |vm, from, a| {
        let path = a[0].str()?;
        vm.io(from, &format!("read {path}"), |host| host.read_file(Path::new(path))).map(|text| vm.heap.string(text))
    }),
    scoped("(spit path text)", "Writes a file.", |vm, from, a| {
        let (path, text) = (a[0].str()?, a[1].str()?);
        vm.io(from, &format!("write {path}"), |host| host.write_file(Path::new(path), text)).map(|()| Value::Nil)
    }),
    scoped("(file-exists? path)", "Whether there is such a file.", |vm, from, a| {
        let path = a[0].str()?;
        vm.io(from, &format!("look for {path}"), |host| host.file_exists(Path::new(path))).map(Value::from)
    }),
    scoped("(load path)", "Runs a file in the global scope, and gives its last value.", |vm, from, a| {
        vm.load(from, Path::new(a[0].str()?))
    }),
];

fn line(vm: &mut Vm, from: Gc<Namespace>, values: &[Value], style: Style) -> Outcome {
    let text = vm.joined(values, " ", style)?;
    vm.output(from, |host| host.println(&text))
}

impl Vm {
    fn io<T>(&self, from: Gc<Namespace>, action: &str, call: impl FnOnce(&dyn IoHost) -> io::Result<T>) -> Outcome<T> {
        call(&*self.host(from, action)?).map_err(|error| Error::io(action, &error).into())
    }

    /// Analysis discards it.
    pub(crate) fn output(&self, from: Gc<Namespace>, write: impl FnOnce(&dyn IoHost) -> io::Result<()>) -> Outcome {
        if self.sandbox.is_none() {
            self.io(from, "print", write)?;
        }
        Ok(Value::Nil)
    }
}
