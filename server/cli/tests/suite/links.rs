//! A link that is cut, or that drops or damages what is written.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use autolive_live::boards::sim::Sim;
use autolive_live::{EngineChoice, Event, Happening, Link, Live, Lost, Options, Patch, Purpose, Stage, Update};

use crate::firmware::c_example;
use crate::rig::Rig;
use crate::support::{database, deep, has_qemu, image, options};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    /// After the word.
    Cut,
    Drop,
    FlipOneBit,
    Zero,
}

#[derive(Default)]
struct Line {
    /// The words that have been written since the fault was set.
    written: usize,
    fault: Option<(usize, Fault)>,
    /// Whether every block is damaged.
    is_noisy: bool,
    /// The core reads as zeros, and ignores writes.
    is_asleep: bool,
    /// The tries that it takes to reconnect.
    cut_for: u32,
}

struct Faulty(Box<dyn Link>, Arc<Mutex<Line>>);

impl Faulty {
    fn check(&self) -> Result<()> {
        if self.1.lock().unwrap().cut_for > 0 { Err(anyhow!("the cable is out").context(Lost)) } else { Ok(()) }
    }
}

impl Link for Faulty {
    fn control_address(&self) -> u32 {
        self.0.control_address()
    }

    fn read(&mut self, address: u32, words: &mut [u32]) -> Result<()> {
        self.check()?;
        self.0.read(address, words)?;
        words.iter_mut().filter(|_| self.1.lock().unwrap().is_asleep).for_each(|word| *word = 0);
        Ok(())
    }

    fn write(&mut self, address: u32, words: &[u32]) -> Result<()> {
        self.check()?;
        let mut line = self.1.lock().unwrap();
        let (first, end) = (line.written, line.written + words.len());
        line.written = end;
        let (position, fault) = match line.fault.take_if(|(position, _)| *position < end) {
            _ if line.is_asleep => return Ok(()),
            _ if line.is_noisy && words.len() > 1 => (words.len() - 1, Fault::FlipOneBit),
            Some((position, fault)) => (position - first, fault),
            None => return self.0.write(address, words),
        };
        let own = address + position as u32 * 4;
        self.0.write(address, &words[..position])?;
        match fault {
            Fault::Cut => {
                line.cut_for = 3;
                return self.0.write(own, &words[position..=position]).and_then(|()| self.0.flush());
            }
            Fault::Drop => {}
            Fault::FlipOneBit => self
                .0
                .write(own, &[words[position] ^ 1 << fastrand::Rng::with_seed((first + position) as u64).u32(..32)])?,
            Fault::Zero => self.0.write(own, &[0])?,
        }
        self.0.write(own + 4, &words[position + 1..])
    }

    fn flush(&mut self) -> Result<()> {
        self.check().and_then(|()| self.0.flush())
    }

    fn wait(&mut self, duration: Duration) {
        self.0.wait(duration);
    }

    /// The program has time to run in between.
    fn reconnect(&mut self) -> Result<bool> {
        std::thread::sleep(Duration::from_millis(1));
        let mut line = self.1.lock().unwrap();
        line.cut_for = line.cut_for.saturating_sub(1);
        Ok(line.cut_for == 0 && self.0.reconnect()?)
    }

    fn flash(&mut self, address: u32, bytes: &[u8]) -> Result<()> {
        self.0.flash(address, bytes)
    }

    fn round_trips(&self) -> u64 {
        self.0.round_trips()
    }

    fn jit(&mut self) -> Result<Option<Arc<autolive_jit::Jit>>> {
        self.0.jit()
    }
}

/// Each version changes a signature and its callers, and with `migrates` a layout too. Any mix of two versions breaks
/// one of the assertions.
fn version(number: usize, migrates: bool) -> String {
    let (ty, fields) = if number.is_multiple_of(2) { ("int", "up int, down int") } else { ("i64", "down int, up int") };
    let fields = if migrates { fields } else { "up int, down int" };
    format!(
        "type Counts {{ {fields} }}
        var counts Counts
        var rounds = 0
        var seen = -1
        fn first(x {ty}) int {{ x.as(int) + {number} }}
        fn second() int {{ {number} }}
        #[interrupt] fn on_tick() {{
            assert(first(0) == {number} && second() == {number} && counts.up == -counts.down)
            counts.up += 1
            counts.down -= 1
            seen = {number}
        }}
        #[export] fn on_second(seconds uint) {{}}
        fn main() {{
            loop {{
                assert(first(0) == {number} && second() == {number})
                rounds += 1
                print(rounds, {number})
                sleep_ms(1)
            }}
        }}"
    )
}

fn every_write_may_fail(link: Box<dyn Link>, options: &Options, has_timer: bool) {
    let line = Arc::<Mutex<Line>>::default();
    let mut rig = Rig::over(Box::new(Faulty(link, line.clone())), options);
    let (mut number, mut rounds, mut faults) = (0, 0, 0);
    for migrates in [false, true] {
        rig.start(&version(number, migrates));
        rounds = 0;
        // The words of a migration are many, and alike.
        let (stride, every) = (
            std::env::var("AUTOLIVE_STRIDE").map_or(5, |stride| stride.parse().unwrap()),
            [Fault::Cut, Fault::Drop, Fault::FlipOneBit, Fault::Zero],
        );
        for (offset, fault) in every.into_iter().enumerate() {
            let mut position = if migrates { offset % stride } else { 0 };
            loop {
                number += 1;
                rig.poll();
                *line.lock().unwrap() = Line { fault: Some((position, fault)), ..Line::default() };
                let patch = rig.save(&version(number, migrates));
                let Patch::Applied { bytes, migrated, .. } = &patch else {
                    panic!("{fault:?} at word {position}: {patch:?}")
                };
                assert_eq!(migrated.len(), usize::from(migrates));
                loop {
                    rounds += 1;
                    match rig.line() {
                        line if line == format!("{rounds} {number}") => break,
                        line => assert_eq!(line, format!("{rounds} {}", number - 1), "{fault:?} at word {position}"),
                    }
                }
                if has_timer {
                    rig.until(|rig| (rig.read("seen") == number.to_string()).then_some(()));
                }
                assert_eq!(rig.happenings.pop_front(), None, "{fault:?} at word {position}");
                // The request, and then the acknowledgement of output, follow the words of the patch.
                rig.until(|_| line.lock().unwrap().fault.is_none().then_some(()));
                faults += 1;
                position += if migrates && position + stride < bytes / 4 { stride } else { 1 };
                if position > bytes / 4 + 2 {
                    break;
                }
            }
        }
    }
    println!("{faults} faults, {} reconnections, {rounds} rounds since the last start", rig.reconnections);
    assert!(rig.reconnections * 8 > faults, "the cuts were felt");
}

#[test]
fn the_simulator_runs_all_old_or_all_new_code_whichever_write_fails() {
    for (engine, timer) in [(EngineChoice::Native, Some("on_tick")), (EngineChoice::Interpreter, None)] {
        every_write_may_fail(Box::new(Sim::start(timer).unwrap()), &options("sim", engine), timer.is_some());
    }
}

#[test]
fn a_board_runs_all_old_or_all_new_code_whichever_write_fails() {
    if has_qemu() {
        let options = options("qemu:netduinoplus2", EngineChoice::Native);
        every_write_may_fail(options.connect(Purpose::Run).unwrap(), &options, false);
    }
}

#[test]
fn an_interrupt_runs_all_old_or_all_new_code_whichever_write_fails() {
    if let Some(options) = c_example() {
        every_write_may_fail(options.connect(Purpose::Run).unwrap(), &options, true);
    }
}

#[test]
fn a_restart_survives_a_fault_in_any_of_its_writes() {
    let (line, options) = (Arc::<Mutex<Line>>::default(), options("sim", EngineChoice::Interpreter));
    let mut rig = Rig::over(Box::new(Faulty(options.connect(Purpose::Run).unwrap(), line.clone())), &options);
    let text = |number: usize| format!("var n = 0\nloop {{ n += 1; print(n, {number}); sleep_ms(1) }}");
    for fault in [Fault::Drop, Fault::FlipOneBit, Fault::Zero] {
        for position in 0.. {
            *line.lock().unwrap() = Line { fault: Some((position, fault)), ..Line::default() };
            rig.start(&text(position));
            assert_eq!(rig.line(), format!("1 {position}"), "{fault:?}");
            if line.lock().unwrap().fault.take().is_some() {
                break;
            }
        }
    }
}

#[test]
fn a_link_that_is_always_noisy_or_a_core_that_sleeps_commits_nothing() {
    let (line, options) = (Arc::<Mutex<Line>>::default(), options("sim", EngineChoice::Native));
    let mut rig = Rig::over(Box::new(Faulty(options.connect(Purpose::Run).unwrap(), line.clone())), &options);
    rig.start(&version(0, false));
    line.lock().unwrap().is_noisy = true;
    assert!(rig.refusal(&version(1, false)).starts_with("it was damaged on its way"));
    assert!(rig.fresh_line().ends_with(" 0"));

    *line.lock().unwrap() = Line { is_asleep: true, ..Line::default() };
    rig.offer(&version(2, false));
    (0..20).for_each(|_| rig.poll());
    assert_eq!(Vec::from(rig.happenings.clone()), Vec::<Happening>::new(), "zeros are neither an answer nor a reset");
    line.lock().unwrap().is_asleep = false;
    assert!(matches!(rig.outcome(), Patch::Applied { .. }));
    assert!(rig.fresh_line().ends_with(" 2"));
}

#[test]
fn a_save_that_is_made_while_the_cable_is_out_arrives_once_it_is_back() {
    for board in ["sim"].into_iter().chain(has_qemu().then_some("qemu:netduinoplus2")) {
        let (line, (sender, events)) = (Arc::<Mutex<Line>>::default(), mpsc::channel::<Event<()>>());
        let (cable, has_failed) = (line.clone(), Arc::new(AtomicBool::new(false)));
        let (connect, failed) = (
            move |options: &Options| Ok(Box::new(Faulty(options.connect(Purpose::Run)?, cable)) as _),
            has_failed.clone(),
        );
        let live = Live::over(options(board, EngineChoice::Native), connect, move |event| match event {
            Ok(event) => _ = sender.send(event),
            Err(_) => failed.store(true, Relaxed),
        });
        let save = |number| {
            let image = deep(|| image(&database(&version(number, true)), autolive_image::Build::Live));
            live.send(Update::Built {
                program: autolive_live::Program::Image(image, None),
                stage: Stage::Code,
                saved: Instant::now(),
            });
        };
        let (mut rounds, mut told) = (0, Vec::new());
        let mut read_until = |ending: &str| loop {
            let event = events.recv_timeout(Duration::from_secs(180)).unwrap();
            match &event {
                Event::Output { text } => {
                    rounds += 1;
                    assert_eq!(text.split(' ').next(), Some(&*rounds.to_string()));
                }
                other => told.push(other.to_string().split([' ', ':']).next().unwrap().to_owned()),
            }
            if event.to_string().ends_with(ending) {
                return told.join(" ");
            }
        };
        save(0);
        read_until(" 0");
        line.lock().unwrap().cut_for = u32::MAX;
        read_until("waiting for it to come back");
        save(1);
        line.lock().unwrap().cut_for = 2;
        assert_eq!((read_until(" 1"), has_failed.load(Relaxed)), ("started lost the patched".into(), false));
    }
}
