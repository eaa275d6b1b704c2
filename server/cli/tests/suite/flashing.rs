//! Programs that outlive the host: in flash, or on a board that runs on.
//!
//! Most of these go the way of a real board: by the chip's name, from blank flash, with probe-rs's flash algorithm.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use autolive_image::Build;
use autolive_live::boards::qemu::{self, Emulator};
use autolive_live::boards::{Bench, Chip, Dialogue, attach};
use autolive_live::{Board, EngineChoice, Found, Happening, Options, Project, Purpose};
use probe_rs::{MemoryInterface, Permissions};

use crate::clients::Client;
use crate::rig::Rig;
use crate::support::{autolive, database, deep, has_qemu, image};

const CHIP: &str = "nRF51822_xxAA";
/// The levels of the pins, which a program can be seen by with no help from the loader.
const PINS: u64 = 0x5000_0504;

#[derive(Clone)]
struct Microbit(Rc<Emulator>);

impl Bench for Microbit {
    fn open(&mut self) -> anyhow::Result<probe_rs::probe::Probe> {
        Ok(self.0.probe())
    }
}

#[derive(Default)]
struct User {
    agrees: bool,
    progress: std::sync::Mutex<Vec<(u64, u64)>>,
}

impl Dialogue for User {
    fn advance(&self, done: u64, total: u64) {
        self.progress.lock().unwrap().push((done, total));
    }

    fn agrees(&self, _: &str) -> bool {
        self.agrees
    }
}

fn options(user: User) -> Options {
    let project = Project { name: "own".into(), ..Project::default() };
    Options { dialogue: Arc::new(user), project, ..Options::new(Board::Chip(CHIP.into()), EngineChoice::Native) }
}

impl Microbit {
    fn blank() -> Microbit {
        let machine = qemu::MACHINES.iter().find(|machine| machine.name == "microbit").unwrap();
        Microbit(Rc::new(Emulator::start(machine, None, false).unwrap()))
    }

    fn connect(&self, options: &Options, purpose: Purpose) -> anyhow::Result<Rig> {
        Ok(Rig::over(attach(Box::new(self.clone()), Chip::named(CHIP).unwrap(), options, purpose)?, options))
    }

    /// As a new run of the tool does, which must never halt the core.
    fn attach(&self, options: &Options) -> (Rig, Found) {
        let halts = self.0.traffic().halts();
        let mut rig = self.connect(options, Purpose::Live).unwrap();
        let found = rig.session.attach().unwrap();
        assert_eq!(self.0.traffic().halts(), halts);
        (rig, found)
    }

    fn flash(&self, text: &str, build: Build, options: &Options) {
        let image = deep(|| image(&database(text), build));
        self.connect(options, Purpose::Flash).unwrap().session.flash(&image, build == Build::Live).unwrap();
    }

    /// Another tool's session.
    fn debugger(&self) -> probe_rs::Session {
        self.0.probe().attach(CHIP, Permissions::default()).unwrap()
    }

    fn reset(&self) {
        self.debugger().core(0).unwrap().reset().unwrap();
    }

    fn pins(&self) -> u32 {
        self.debugger().core(0).unwrap().read_word_32(PINS).unwrap()
    }

    fn wait_for_pins(&self, is_wanted: impl Fn(u32) -> bool) {
        assert!((0..2000).any(|_| is_wanted(self.pins())), "the pins stay at {:#x}", self.pins());
    }
}

/// Its table alone is larger than all the RAM of the chip.
fn large_program() -> String {
    let table = Vec::from_iter((0..6000).map(|n| (n * 7).to_string())).join(", ");
    format!(
        "const TABLE = [{table}]
        type State {{ count int }}
        var state State
        var log List<str>
        fn tag() int {{ 1 }}
        fn look_up(i int) int {{ TABLE[i] }}
        fn main() {{
            log.push(\"booted\")
            loop {{
                state.count += 1
                mmio_write32({PINS}, (tag() << 24 | state.count).as(uint))
                print(state.count, tag(), look_up(5999), log[0])
                sleep_ms(5)
            }}
        }}"
    )
}

fn count(line: &str) -> u32 {
    line.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_flashed_program_boots_alone_and_is_patched_from_ram() {
    if !has_qemu() {
        return;
    }
    let (board, user, text) = (Microbit::blank(), Arc::new(User::default()), large_program());
    let options = Options { dialogue: user.clone(), ..options(User::default()) };
    board.flash(&text, Build::Live, &options);
    let progress = user.progress.lock().unwrap().clone();
    assert!(progress.len() > 10 && progress.last().is_some_and(|(done, total)| done == total), "{progress:?}");

    board.reset();
    // By then it has printed far more than the ring holds.
    board.wait_for_pins(|pins| pins >> 24 == 1 && pins & 0xFFFF > 50);
    let (mut rig, found) = board.attach(&options);
    assert_eq!((found, rig.save(&text)), (Found::Program, autolive_live::Patch::Unchanged));
    assert_eq!(rig.session.usage().unwrap().differs_from_flash, Some(false));
    assert!(count(&rig.line()) > 50);
    rig.edit("tag() int { 1 }", "tag() int { 2 }");
    assert_eq!(rig.edit("{ count int }", "{ odd bool, count int }"), "main.state");
    let line = rig.fresh_line();
    assert!(count(&line) > 50 && line.ends_with(" 2 41993 booted"), "{line}");
    assert_eq!(rig.session.usage().unwrap().differs_from_flash, Some(true));

    // A trap in code that lies in flash is placed, and a restart uses that code again.
    rig.edit("look_up(5999)", "look_up(6000)");
    assert_eq!(rig.trap(), ("index 6000 is out of range for length 6000".into(), 6));
    let fixed = rig.edited("look_up(6000)", "look_up(1)");
    rig.start(&fixed);
    assert_eq!(rig.line(), "1 2 7 booted");

    board.reset();
    rig.sees(&Happening::Reset);
    board.wait_for_pins(|pins| pins >> 24 == 1);
    rig.start(&fixed);
    assert_eq!(rig.line(), "1 2 7 booted");
}

#[test]
fn a_new_session_takes_up_what_the_last_one_left_running() {
    if !has_qemu() {
        return;
    }
    let (board, options) = (Microbit::blank(), options(User { agrees: true, ..User::default() }));
    let mut first = board.connect(&options, Purpose::Live).unwrap();
    assert_eq!(first.session.attach().unwrap(), Found::Nothing);
    let text = "type T { n int }\nvar t T\nfn tag() int { 1 }\nfn main() { loop { t.n += 1; print(t.n, tag()); sleep_ms(5) } }";
    first.start(text);
    first.reaches("20 1");
    // It is killed in the middle of a patch, which the board commits all the same.
    first.offer(&first.edited("{ 1 }", "{ 2 }"));
    let text = first.text.clone();
    drop(first);
    std::thread::sleep(Duration::from_millis(50));

    let other = Options { project: Project { name: "other".into(), ..Project::default() }, ..options.clone() };
    assert_eq!(board.attach(&other).1, Found::Stranger("the board runs another project's program"));
    let (mut second, found) = board.attach(&options);
    assert_eq!(found, Found::Program);
    assert_eq!(second.apply(&text.replace("{ n int }", "{ k i64, n i64 }")), "main.t");
    let line = second.fresh_line();
    assert!(count(&line) > 20 && line.ends_with(" 2"), "{line}");
    second.session.stop().unwrap();
}

#[test]
fn someone_elses_firmware_is_replaced_only_with_consent() {
    if !has_qemu() {
        return;
    }
    // The vectors, and then: ldr r1, =PINS; 1: adds r0, #1; str r0, [r1]; b 1b
    let words = [0x2000_4000, 9, 0x3001_4901, 0xE7FC_6008, PINS as u32];
    let (board, theirs) = (Microbit::blank(), words.map(u32::to_le_bytes).concat());
    let mut debugger = board.debugger();
    let mut loader = debugger.target().flash_loader();
    loader.add_data(0, &theirs).unwrap();
    loader.commit(&mut debugger, Default::default()).unwrap();
    drop(debugger);
    board.reset();
    let memories = || {
        let (mut flash, mut ram) = (vec![0; 1024], vec![0; 4096]);
        let mut debugger = board.debugger();
        debugger
            .core(0)
            .and_then(|mut core| core.read_32(0, &mut flash).and_then(|()| core.read_32(0x2000_0000, &mut ram)))
            .unwrap();
        (flash, ram)
    };
    let (before, pins, halts) = (memories(), board.pins(), board.0.traffic().halts());

    let refused = board.connect(&options(User::default()), Purpose::Live).err().unwrap();
    assert!(refused.to_string().contains("its flash was left as it is"), "{refused}");
    assert_eq!(board.0.traffic().halts(), halts);
    assert!(memories() == before && before.0[..5] == words);
    board.wait_for_pins(|now| now != pins);

    let mut rig = board.connect(&options(User { agrees: true, ..User::default() }), Purpose::Live).unwrap();
    rig.start("sleep_ms(3)\nprint(6 * 7, millis() >= 3)");
    assert_eq!(rig.line(), "42 true");
    rig.session.stop().unwrap();
    assert_eq!(board.attach(&options(User::default())).1, Found::Nothing, "it is asked only once");
}

#[test]
fn a_release_build_boots_alone_is_not_patched_and_can_be_erased() {
    if !has_qemu() {
        return;
    }
    let (board, options) = (Microbit::blank(), options(User::default()));
    board.flash(&large_program(), Build::Small, &options);
    board.wait_for_pins(|pins| pins >> 24 == 1 && pins & 0xFFFF > 50);
    assert_eq!(board.attach(&options).1, Found::Stranger("the board runs a release build, which cannot be patched"));
    board.connect(&options, Purpose::Flash).unwrap().session.erase().unwrap();
    assert_eq!(board.attach(&options).1, Found::Nothing);
}

#[test]
fn the_commands_flash_an_emulated_board_and_patch_it() {
    for board in ["qemu:microbit", "qemu:netduinoplus2"].into_iter().filter(|_| has_qemu()) {
        let folder = Client::folder(&[("main.at", &large_program().replace(&PINS.to_string(), "0xE000_E280"))]);
        let flash = |more: &[&str]| {
            let done = autolive().args(["flash", "--board", board]).args(more).current_dir(&folder).output().unwrap();
            assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
        };
        flash(&[]);
        std::fs::write(
            folder.path().join("main.at"),
            std::fs::read_to_string(folder.path().join("main.at")).unwrap().replace("{ 1 }", "{ 2 }"),
        )
        .unwrap();
        let mut client = Client::in_folder(folder, &["live", "--format", "json", "--board", board]);
        assert_eq!(client.outcome()["event"], "started");
        assert_eq!(client.outcome()["fragments"], serde_json::json!(["main.tag"]));
        while !client.output().ends_with(" 2 41993 booted") {}
    }
}

#[test]
fn an_editor_flashes_the_board_of_its_session() {
    if !has_qemu() {
        return;
    }
    let mut client = Client::live_in_editor(&[("main.at", "loop { print(1); sleep_ms(5) }\n")], "qemu:microbit");
    client.output();
    client.command("flash", &[]);
    let is_done = |message: &serde_json::Value| {
        message["params"]["message"].as_str().is_some_and(|text| text.contains("flashed"))
    };
    assert!(client.wait_for(is_done)["params"]["message"].as_str().unwrap().ends_with("bytes to qemu:microbit"));
    let mut client = Client::in_folder(client.into_folder(), &["live", "--format", "json", "--board", "qemu:microbit"]);
    assert_eq!(client.event(&["notice"])["message"], "the program was running already, and keeps its state");
}
