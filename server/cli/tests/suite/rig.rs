//! A program on a target, driven through a session rather than the binary, so that a test can see each step.

use std::collections::VecDeque;

use std::sync::Arc;
use std::time::{Duration, Instant};

use autolive_base::{Content, Database, Db};
use autolive_image::{Build, Image};
use autolive_live::{EngineChoice, Happening, Link, Lost, Options, Patch, Purpose, Session, Usage};

use crate::support::{MAIN, database, deep, files, has_qemu, image, options};

/// Only there to fail a test that would hang.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Rig {
    pub session: Session,
    db: Database,
    pub text: String,
    output: Vec<u8>,
    /// All but output.
    pub happenings: VecDeque<Happening>,
    pub reconnections: u32,
}

/// The two engines of the simulator, and the two of a board.
pub(crate) fn targets() -> Vec<Options> {
    let boards = [("qemu:netduinoplus2", EngineChoice::Native), ("qemu:netduinoplus2", EngineChoice::Interpreter)];
    let sim = [("sim", EngineChoice::Native), ("sim", EngineChoice::Interpreter)];
    sim.into_iter()
        .chain(boards.into_iter().filter(|_| has_qemu()))
        .map(|(board, engine)| options(board, engine))
        .collect()
}

impl Rig {
    pub(crate) fn over(link: Box<dyn Link>, options: &Options) -> Rig {
        let (text, output, happenings) = Default::default();
        Rig {
            session: Session::new(link, options).unwrap(),
            db: database(""),
            text,
            output,
            happenings,
            reconnections: 0,
        }
    }

    pub(crate) fn new(options: &Options) -> Rig {
        println!("on {}, {:?}", options.board, options.engine);
        Rig::over(options.connect(Purpose::Run).unwrap(), options)
    }

    pub(crate) fn on(board: &str, text: &str) -> Rig {
        let mut rig = Rig::new(&options(board, EngineChoice::Native));
        rig.start(text);
        rig
    }

    pub(crate) fn build(&mut self, text: &str) -> Arc<Image> {
        text.clone_into(&mut self.text);
        let db = &mut self.db;
        deep(move || {
            files(MAIN, text).iter().for_each(|(path, text)| _ = db.set_content(db.file(path), Content::text(text)));
            image(db, Build::Live)
        })
    }

    pub(crate) fn start(&mut self, text: &str) {
        let image = self.build(text);
        self.session.start(&image).unwrap();
        (self.output, self.happenings) = Default::default();
    }

    fn take(&mut self, happenings: Vec<Happening>) {
        for happening in happenings {
            match happening {
                Happening::Output(bytes) => self.output.extend(bytes),
                other => self.happenings.push_back(other),
            }
        }
    }

    /// As a live session does, it goes on after a lost link.
    pub(crate) fn surviving<T>(&mut self, mut work: impl FnMut(&mut Session) -> anyhow::Result<T>) -> T {
        loop {
            match work(&mut self.session) {
                Err(error) if error.is::<Lost>() => while !self.session.reconnect().unwrap() {},
                other => return other.unwrap(),
            }
            self.reconnections += 1;
        }
    }

    pub(crate) fn poll(&mut self) {
        let happenings = self.surviving(|session| session.poll(Duration::from_millis(1)));
        self.take(happenings);
    }

    #[track_caller]
    pub(crate) fn until<T>(&mut self, mut found: impl FnMut(&mut Rig) -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(found) = found(self) {
                return found;
            }
            let tail = String::from_utf8_lossy(&self.output[self.output.len().saturating_sub(300)..]);
            assert!(start.elapsed() < PATIENCE, "it never came: {:?}\n{tail}\n{}", self.happenings, self.text);
            self.poll();
        }
    }

    /// Takes the first that `pick` makes something of.
    #[track_caller]
    pub(crate) fn happening<T>(&mut self, pick: impl Fn(&Happening) -> Option<T>) -> T {
        self.until(|rig| {
            let (position, found) = rig.happenings.iter().enumerate().find_map(|(at, one)| Some((at, pick(one)?)))?;
            rig.happenings.remove(position).map(|_| found)
        })
    }

    #[track_caller]
    pub(crate) fn notice(&mut self) -> String {
        self.happening(|one| if let Happening::Notice(message) = one { Some(message.clone()) } else { None })
    }

    /// With the line of its innermost call.
    #[track_caller]
    pub(crate) fn trap(&mut self) -> (String, u32) {
        let trap = self.happening(|one| if let Happening::Trap(trap) = one { Some(trap.clone()) } else { None });
        (trap.message, trap.trace.first().map_or(0, |source| source.line))
    }

    #[track_caller]
    pub(crate) fn sees(&mut self, expected: &Happening) {
        self.happening(|one| (one == expected).then_some(()));
    }

    #[track_caller]
    pub(crate) fn line(&mut self) -> String {
        let end = self.until(|rig| rig.output.iter().position(|&byte| byte == b'\n'));
        String::from_utf8_lossy(&Vec::from_iter(self.output.drain(..=end))[..end]).into_owned()
    }

    /// Reads on until that line.
    #[track_caller]
    pub(crate) fn reaches(&mut self, expected: &str) {
        let (start, mut last) = (Instant::now(), self.line());
        while last != expected {
            assert!(start.elapsed() < PATIENCE / 4, "`{expected}` never came, but `{last}` did: {:?}", self.happenings);
            last = self.line();
        }
    }

    /// The first line that was begun after this call.
    #[track_caller]
    pub(crate) fn fresh_line(&mut self) -> String {
        self.poll();
        self.output.clear();
        self.line();
        self.line()
    }

    pub(crate) fn offer(&mut self, text: &str) {
        let (image, mut is_first) = (self.build(text), true);
        let is_answered = |rig: &Rig| rig.happenings.iter().any(|one| matches!(one, Happening::Patch(_)));
        assert!(!is_answered(self));
        // An offer that was under way when the link was lost is taken up again by the session.
        self.surviving(|session| if std::mem::take(&mut is_first) { session.offer(&image) } else { Ok(()) });
    }

    #[track_caller]
    pub(crate) fn outcome(&mut self) -> Patch {
        self.happening(|one| if let Happening::Patch(patch) = one { Some(patch.clone()) } else { None })
    }

    #[track_caller]
    pub(crate) fn save(&mut self, text: &str) -> Patch {
        self.offer(text);
        self.outcome()
    }

    /// Gives the names of the variables that were migrated.
    #[track_caller]
    pub(crate) fn apply(&mut self, text: &str) -> String {
        match self.save(text) {
            Patch::Applied { migrated, .. } => migrated.join(" "),
            other => panic!("{other:?}\n{text}"),
        }
    }

    #[track_caller]
    pub(crate) fn refusal(&mut self, text: &str) -> String {
        match self.save(text) {
            Patch::Refused(why) => why,
            other => panic!("{other:?}\n{text}"),
        }
    }

    #[track_caller]
    pub(crate) fn edited(&self, from: &str, to: &str) -> String {
        assert!(self.text.contains(from), "there is no `{from}` in\n{}", self.text);
        self.text.replace(from, to)
    }

    #[track_caller]
    pub(crate) fn edit(&mut self, from: &str, to: &str) -> String {
        self.apply(&self.edited(from, to))
    }

    #[track_caller]
    pub(crate) fn read(&mut self, name: &str) -> String {
        self.surviving(|session| session.read(&[name])).map_or_else(|why| why, |readings| readings[0].text.clone())
    }

    /// Once old frames have ended, and what they kept has been reclaimed.
    pub(crate) fn settled_usage(&mut self) -> Usage {
        self.poll();
        self.until(|rig| rig.session.is_settled().then_some(()));
        self.session.usage().unwrap()
    }
}
