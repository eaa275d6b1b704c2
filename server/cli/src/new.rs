//! `autolive new`

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use autolive_live::Board;

use crate::terminal::{self, GREEN};

/// The start of a board's name, the LED that the blinker uses there, its pin, and the code that drives it.
const BLINKERS: [(&str, &str, u32, &str); 9] = [
    ("STM32F401RE", "LD2 of a Nucleo-F401RE", 5, include_str!("new/stm32f4.at")),
    ("STM32F411RE", "LD2 of a Nucleo-F411RE", 5, include_str!("new/stm32f4.at")),
    ("STM32F446RE", "LD2 of a Nucleo-F446RE", 5, include_str!("new/stm32f4.at")),
    ("qemu:netduinoplus2", "the blue LED of a Netduino Plus 2", 10, include_str!("new/stm32f4.at")),
    ("nRF52840", "LED 1 of an nRF52840-DK", 13, include_str!("new/nrf52.at")),
    ("nRF52832", "LED 1 of an nRF52-DK", 17, include_str!("new/nrf52.at")),
    ("nRF51822", "a corner LED of a micro:bit v1", 13, include_str!("new/microbit.at")),
    ("qemu:microbit", "a corner LED of a micro:bit v1", 13, include_str!("new/microbit.at")),
    ("RP2040", "the LED of a Raspberry Pi Pico", 25, include_str!("new/rp2040.at")),
];

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

pub(crate) fn new(folder: &Path, board: Option<&str>) -> Result<()> {
    let board = board.map_or(Ok(Board::Sim), str::parse)?;
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        bail!("{} is not empty", folder.display());
    }
    let name = std::path::absolute(folder)?.file_name().unwrap_or_default().to_string_lossy().into_owned();
    fs::create_dir_all(folder.join("src")).with_context(|| format!("cannot create {}", folder.display()))?;
    fs::write(
        folder.join("pac.at"),
        format!("name: {}\nsrc: [\"src\"]\nboard: {}\n", quoted(&name), quoted(&board.to_string())),
    )?;
    let blinker = BLINKERS.iter().find(|(prefix, ..)| board.to_string().starts_with(prefix));
    let main = if blinker.is_some() { include_str!("new/blinker.at") } else { include_str!("new/ticker.at") };
    fs::write(folder.join("src/main.at"), main)?;
    if let Some((_, led, pin, driver)) = blinker {
        fs::write(folder.join("src/led.at"), format!("// Drives {led}.\n\nconst PIN = {pin}\n\n{driver}"))?;
    }
    terminal::status(GREEN, "created", &format!("{}; in that folder, run `autolive live`", folder.display()));
    match (&board, blinker) {
        (Board::Chip(_), Some((_, led, ..))) => {
            anstream::eprintln!("It should blink {led}, but has not been tried on that board.")
        }
        (Board::Chip(_), None) => anstream::eprintln!("No LED is known for this chip, so the program only prints."),
        (Board::Sim | Board::Qemu(_), _) => {}
    }
    Ok(())
}
