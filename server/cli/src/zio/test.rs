//! `autolive test`, for Zio.

use anyhow::Result;
use autolive_zio::{Context, Error, IoHost};

use super::host::Host;
use super::{Script, Setting, show_error};
use crate::test::Tally;

/// Each test has a fresh context in which the top level has run, and its output is shown only if it fails. `prefix`
/// goes before its name.
pub(crate) fn test(script: &Script, setting: &Setting, prefix: &str, filter: &str, tally: &mut Tally) -> Result<()> {
    let host = Host::capturing();
    let (mut context, _) = setting.context(host.clone(), Some(script))?;
    if let Err(error) = script.run(&mut context) {
        tally.count(&script.path.file_name().unwrap_or_default().to_string_lossy(), false);
        return show_failure(&host, &error);
    }
    let mut names = context.global_names();
    names.retain(|name| {
        name.starts_with("test-") && format!("{prefix}{name}").contains(filter) && takes_nothing(&mut context, name)
    });
    drop(context);

    for name in &names {
        let host = Host::capturing();
        let (mut context, console) = setting.context(host.clone(), Some(script))?;
        let outcome = script.run(&mut context).and_then(|_| {
            host.take_output();
            context.eval(name).and_then(|test| context.call(&test, &[]))
        });
        let outcome = outcome.and_then(|_| console.take_trap());
        console.disconnect_all();
        tally.count(&format!("{prefix}{name}"), outcome.is_ok());
        outcome.or_else(|error| show_failure(&host, &error))?;
    }
    Ok(())
}

/// Goes by the printed form, since the program may have redefined any builtin.
fn takes_nothing(context: &mut Context, name: &str) -> bool {
    context.eval_printed(name).is_ok_and(|printed| printed == "#<function ()>")
}

fn show_failure(captured: &Host, error: &Error) -> Result<()> {
    let output = Host::direct();
    output.print(&captured.take_output()).and_then(|()| output.end_line())?;
    show_error(error);
    Ok(())
}
