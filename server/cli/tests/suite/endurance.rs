//! A long run of random edits in a small hot zone, beside a model of what each must do to the state.
//!
//! After each save the program is asked for one step, and prints all its state. The model prints its own.

use std::collections::BTreeMap;

use autolive_live::{EngineChoice, Happening, Patch};
use fastrand::Rng;

use crate::rig::Rig;
use crate::support::{has_qemu, options};

const NUMBERS: [&str; 5] = ["i8", "i16", "int", "i64", "double"];

/// By the name of each field. All values stay below 100, so every numeric type holds them.
type Record = BTreeMap<String, u32>;

#[derive(Clone)]
struct Field {
    name: String,
    ty: &'static str,
    default: u32,
}

#[derive(Clone)]
struct Source {
    fields: Vec<Field>,
    modes: Vec<String>,
    table_len: usize,
    /// Each with its initialiser.
    globals: Vec<(String, u32)>,
    helper: (String, u32),
    label: String,
    /// The name of what the stored closure captures.
    capture: String,
    comment: u32,
}

#[derive(Default)]
struct State {
    steps: u32,
    one: Record,
    table: Vec<Record>,
    list: Vec<Record>,
    map: Vec<(u32, Record)>,
    is_busy: bool,
    globals: BTreeMap<String, u32>,
    labels: [String; 2],
    hooked: u32,
}

impl Source {
    fn text(&self) -> String {
        let Source { modes, table_len, helper: (helper, step), label, capture, comment, .. } = self;
        let fields =
            Vec::from_iter(self.fields.iter().map(|Field { name, ty, default }| format!("{name} {ty} = {default}")));
        let bumps = self
            .fields
            .iter()
            .map(|Field { name, ty, .. }| format!("r.{name} = ((r.{name}.as(int) + {helper}()) % 100).as({ty})\n"));
        let globals = self.globals.iter().map(|(name, first)| format!("var {name} = {first}\n"));
        let sum = String::from_iter(self.globals.iter().map(|(name, _)| format!("{name} += 1; sum += {name}\n")));
        format!(
            "// {comment}
            type Rec {{ {} }}
            enum Mode {{ {} }}
            var table [{table_len}]Rec
            var list List<Rec>
            var map Map<int, Rec>
            var mode = Mode.Idle
            var labels [2]str
            var hook fn() int = () => 0
            var wanted = 0
            {}
            fn {helper}() int {{ {step} }}
            fn bump(mut r Rec) {{ {} }}
            fn rehook({capture} int) {{ hook = () => {capture} }}
            fn total() int {{ var sum = 0\n{sum} sum }}
            fn main() {{
                var steps = 0
                var one Rec
                loop {{
                    if steps < wanted {{
                        steps += 1
                        bump(one)
                        bump(table[steps % {table_len}])
                        list.push(one)
                        if list.len() > 3 {{ list.remove(0) }}
                        map.insert(steps % 3, one)
                        mode = mode == Mode.Idle ? Mode.Busy : Mode.Idle
                        labels[steps / 7 % 2] = \"{label}\"
                        if steps % 5 == 0 {{ rehook(steps) }}
                        print(steps, one, table, list, map, mode == Mode.Busy, total(), labels, hook(), heap_blocks())
                    }}
                    sleep_us(300)
                }}
            }}",
            fields.join(", "),
            modes.join(", "),
            String::from_iter(globals),
            String::from_iter(bumps),
        )
    }

    /// Names are never used twice, so that anything that is kept by name would pile up.
    fn edit(&mut self, random: &mut Rng, number: u32) {
        let (field, ty) = (random.usize(..self.fields.len()), NUMBERS[random.usize(..NUMBERS.len())]);
        match random.u32(..14) {
            0 if self.fields.len() < 4 => {
                self.fields.insert(field, Field { name: format!("f{number}"), ty, default: random.u32(..100) })
            }
            0 | 1 if self.fields.len() > 1 => _ = self.fields.remove(field),
            2 => random.shuffle(&mut self.fields),
            3 => self.fields[field].ty = ty,
            4 => {
                self.modes.retain(|mode| mode == "Idle" || mode == "Busy" || random.bool());
                self.modes.push(format!("M{number}"));
                random.shuffle(&mut self.modes);
            }
            5 => self.table_len = random.usize(1..4),
            6 if self.globals.len() < 4 => {
                self.globals.insert(random.usize(..=self.globals.len()), (format!("g{number}"), random.u32(..100)))
            }
            6 | 7 if !self.globals.is_empty() => _ = self.globals.remove(random.usize(..self.globals.len())),
            8 if !self.globals.is_empty() => self.globals[0].1 = random.u32(..100),
            9 => self.helper.0 = format!("h{number}"),
            10 => self.label = format!("label {number} {}", "-".repeat(random.usize(..40))),
            11 => self.capture = format!("c{number}"),
            12 => self.comment = number,
            _ => self.helper.1 = random.u32(1..100),
        }
    }
}

impl State {
    /// The rules: fields go by name and new ones take their defaults, new elements are zero, and a global keeps its
    /// value unless its initialiser changes.
    fn follow(&mut self, old: Option<&Source>, new: &Source) {
        let mapped = self.map.iter_mut().map(|(_, record)| record);
        for record in [&mut self.one].into_iter().chain(&mut self.table).chain(&mut self.list).chain(mapped) {
            let value = |field: &Field| {
                record.get(&field.name).copied().unwrap_or(if old.is_some() { field.default } else { 0 })
            };
            *record = new.fields.iter().map(|field| (field.name.clone(), value(field))).collect();
        }
        self.table.resize(new.table_len, new.fields.iter().map(|field| (field.name.clone(), 0)).collect());
        let kept = |global: &(String, u32)| {
            old.is_some_and(|old| old.globals.contains(global)).then(|| self.globals[&global.0])
        };
        self.globals = new.globals.iter().map(|global| (global.0.clone(), kept(global).unwrap_or(global.1))).collect();
    }

    fn step(&mut self, source: &Source) -> String {
        self.steps += 1;
        let steps = self.steps;
        let both = self.one.values_mut().chain(self.table[steps as usize % source.table_len].values_mut());
        both.for_each(|value| *value = (*value + source.helper.1) % 100);
        self.list.push(self.one.clone());
        self.list.drain(..self.list.len().saturating_sub(3));
        match self.map.iter_mut().find(|(key, _)| *key == steps % 3) {
            Some((_, record)) => *record = self.one.clone(),
            None => self.map.push((steps % 3, self.one.clone())),
        }
        self.is_busy = !self.is_busy;
        self.labels[steps as usize / 7 % 2].clone_from(&source.label);
        self.hooked = if steps.is_multiple_of(5) { steps } else { self.hooked };
        self.globals.values_mut().for_each(|value| *value += 1);

        let show = |record: &Record| {
            let fields = source.fields.iter().map(|field| format!("{}: {}", field.name, record[&field.name]));
            format!("Rec {{ {} }}", Vec::from_iter(fields).join(", "))
        };
        let [table, list] = [&self.table, &self.list].map(|all| Vec::from_iter(all.iter().map(show)).join(", "));
        let map = Vec::from_iter(self.map.iter().map(|(key, record)| format!("{key}: {}", show(record)))).join(", ");
        // A list is two blocks, a map is one and two lists, and a closure that captures is one.
        let blocks = 7 + u32::from(self.hooked > 0);
        let State { is_busy, labels, hooked, .. } = &self;
        let total: u32 = self.globals.values().sum();
        format!(
            "{steps} {} [{table}] [{list}] {{{map}}} {is_busy} {total} {labels:?} {hooked} {blocks}",
            show(&self.one)
        )
    }
}

fn endure(board: &str, sample: u32) {
    let count = std::env::var("AUTOLIVE_EDITS").map_or(sample, |count| count.parse().unwrap());
    let (mut random, mut options, mut state) =
        (Rng::with_seed(4), options(board, EngineChoice::Native), State::default());
    (options.sizes.hot_zone, options.sizes.heap) = (Some(16 << 10), Some(8 << 10));
    let mut source = Source {
        fields: vec![Field { name: "f".into(), ty: "int", default: 1 }],
        modes: vec!["Idle".into(), "Busy".into()],
        table_len: 2,
        globals: Vec::new(),
        helper: ("h".into(), 1),
        label: "first".into(),
        capture: "c".into(),
        comment: 0,
    };
    let mut rig = Rig::new(&options);
    rig.start(&source.text());
    rig.until(|rig| (rig.read("one") == "Rec { f: 0 }" && rig.read("hook").starts_with('<')).then_some(()));
    rig.settled_usage();
    state.follow(None, &source);
    let (mut migrations, mut peaks) = (0, [(0, 0); 2]);
    for number in 1..=count {
        let mut edited = source.clone();
        edited.edit(&mut random, number);
        // Now and then a save that must come to nothing goes first.
        match random.u32(..30) {
            0 => assert!(
                rig.refusal(
                    &source
                        .text()
                        .replace("labels [2]str", "labels [2]bool")
                        .replace(&format!("\"{}\"", source.label), "true")
                )
                .contains("cannot become")
            ),
            1 => {
                rig.apply(&source.text().replace("sleep_us(300)", &format!("assert(steps < -{number})")));
                rig.happening(|one| matches!(one, Happening::RolledBack(_)).then_some(()));
            }
            _ => {}
        }
        match rig.save(&edited.text()) {
            Patch::Applied { migrated, .. } => migrations += u32::from(!migrated.is_empty()),
            Patch::Unchanged => {}
            Patch::Refused(why) => panic!("edit {number} is refused: {why}\n{}", rig.text),
        }
        state.follow(Some(&source), &edited);
        source = edited;
        rig.session.set("wanted", &number.to_string()).unwrap().unwrap();
        assert_eq!(rig.line(), state.step(&source), "after edit {number}\n{}", rig.text);
        rig.happenings.clear();
        let (zone, peak) = (rig.settled_usage().hot_zone.used, &mut peaks[usize::from(number > count / 2)]);
        *peak = (peak.0.max(zone), peak.1.max(rig.session.entries()));
    }
    println!(
        "{count} edits, {migrations} with a migration; most bytes of the hot zone and most entries, in each half: {peaks:?}"
    );
    let [early, late] = peaks;
    assert!(migrations * 5 > count && late.0 <= early.0 + early.0 / 4 && late.1 <= early.1 + early.1 / 4);
}

#[test]
fn the_simulator_endures_random_edits() {
    endure("sim", 400);
}

#[test]
fn a_board_endures_random_edits() {
    if has_qemu() {
        endure("qemu:netduinoplus2", 250);
    }
}
