//! Calling an export from the host. The call is the routine of a commit, so any target can make it.

use std::time::Duration;

use anyhow::Result;
use autolive_ir::image::Foreign;
use autolive_vm::control::State;
use autolive_vm::service::join;
use autolive_zio::Value;

use super::Session;
use super::requests::{ATTEMPTS, DAMAGED, FOR_EVER, Fate};
use crate::interface::Function;
use crate::linker::{Call, Goal};
use crate::state::data::{from_bits, to_bits};

/// For the round to end, and the call to return.
const PATIENCE: Duration = Duration::from_secs(10);

impl Session {
    /// It runs between two rounds of the main loop, as one by the firmware would. The inner error is for the user.
    pub fn call(&mut self, name: &str, arguments: &[Value]) -> Result<Result<Value, String>> {
        let (Some(image), State::Looping | State::Ended) = (self.image.clone(), self.state) else {
            return Ok(Err("the program takes calls only in its main loop, or once it has ended".into()));
        };
        let (call, result) = match prepare(&image.exports, name, arguments) {
            Ok(prepared) => prepared,
            Err(why) => return Ok(Err(why)),
        };
        for _ in 0..ATTEMPTS {
            let mut plan = match self.plan_with_room(&image, || Goal::Call(&call))? {
                Ok(plan) => plan,
                Err(why) => return Ok(Err(why)),
            };
            let asked = std::time::Instant::now();
            self.launch(&mut plan)?;
            let outcome = self.answer(FOR_EVER, PATIENCE)?;
            match self.settle(outcome)? {
                Fate::Committed => {
                    let [low, high] = self.device.read(plan.result)?;
                    return Ok(Ok(from_bits(result, join(low, high))));
                }
                // It has begun, so it must not be tried again.
                Fate::Undone => {
                    let trap = self.status().and_then(|status| self.take_trap(&status))?;
                    let why = trap
                        .filter(|_| outcome.is_some())
                        .map(|(trap, _)| format!("traps{}: {}", trap.place(), trap.message));
                    return Ok(Err(format!(
                        "`{name}` {}",
                        why.as_deref().unwrap_or("did not return, and was cut short")
                    )));
                }
                Fate::Untried if asked.elapsed() >= PATIENCE => {
                    return Ok(Err("the round of the main loop does not end".into()));
                }
                Fate::Untried => self.follow()?,
            }
        }
        Ok(Err(DAMAGED.into()))
    }

    /// Whether its set-up is still running, and whether a main loop follows that.
    pub fn is_setting_up(&self) -> Option<bool> {
        (self.state == State::SettingUp).then_some(self.ledger.has_loop)
    }
}

/// With the type of the result.
fn prepare(exports: &[Foreign], name: &str, arguments: &[Value]) -> Result<(Call, &'static str), String> {
    let is_meant = |export: &&Foreign| *export.name == *name || *export.id.name == *name;
    let export = match exports.iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [export] => export,
        [] => return Err(format!("the program has no `#[export]` function `{name}`")),
        [first, second, ..] => return Err(format!("`{name}` could be `{}` or `{}`", first.id.name, second.id.name)),
    };
    let function = Function::on_host(export, false)?;
    if arguments.len() != function.params.len() {
        return Err(format!(
            "wrong argument count for `{name}`: expected {}, got {}",
            function.params.len(),
            arguments.len()
        ));
    }
    let bits = |((ty, argument), position): ((&&str, &Value), u32)| {
        to_bits(ty, argument).map_err(|why| format!("argument {position} of `{name}` {why}"))
    };
    let arguments = function.params.iter().zip(arguments).zip(1..).map(bits).collect::<Result<_, _>>()?;
    let result = function.result;
    Ok((Call { id: export.id.clone(), function, arguments }, result))
}
