//! `autolive test`, for Zio.

use anyhow::Result;
use autolive_zio::{Context, Error, IoHost};

use super::host::Host;
use super::{Libraries, Script, show_error};
use crate::terminal::{self, GREEN, RED};

/// Each test has a fresh context in which the top level has run, and its output is shown only if it fails.
pub(crate) fn test(script: &Script, libraries: &Libraries, filter: &str) -> Result<bool> {
    let host = Host::capturing();
    let mut context = libraries.context(host.clone(), Some(script))?;
    if let Err(error) = script.run(&mut context) {
        return show_failure(&host, &error).map(|()| false);
    }
    let mut names = context.global_names();
    names.retain(|name| name.starts_with("test-") && name.contains(filter) && takes_nothing(&mut context, name));
    drop(context);

    let mut failed = 0;
    for name in &names {
        let host = Host::capturing();
        let mut context = libraries.context(host.clone(), Some(script))?;
        let outcome = script.run(&mut context).and_then(|_| {
            host.take_output();
            context.eval(name).and_then(|test| context.call(&test, &[]))
        });
        match outcome {
            Ok(_) => terminal::status(GREEN, "ok", name),
            Err(error) => {
                failed += 1;
                terminal::status(RED, "failed", name);
                show_failure(&host, &error)?;
            }
        }
    }
    let tally = format!("{} passed, {failed} failed", names.len() - failed);
    terminal::status(if failed == 0 { GREEN } else { RED }, "tested", &tally);
    Ok(failed == 0)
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
