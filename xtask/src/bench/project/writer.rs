//! Fills in a language's templates. In their files `== name` starts one, `$key$` is a blank, and a line after `^` goes
//! into the module's C header.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;

use fastrand::Rng;

use super::Language;

/// The same calls give the same program in every language.
pub(super) struct Writer {
    pub random: Rng,
    /// How many the Auto version has so far.
    pub lines: usize,
    /// The texts of the finished modules, by file name.
    pub files: BTreeMap<String, String>,
    language: Language,
    templates: HashMap<&'static str, &'static str>,
    auto_lines: HashMap<&'static str, usize>,
    imports: BTreeMap<String, BTreeSet<String>>,
    header: String,
    body: String,
}

fn templates(language: Language) -> impl Iterator<Item = (&'static str, &'static str)> {
    let text = match language {
        Language::Auto => include_str!("auto.txt"),
        Language::C => include_str!("c.txt"),
        Language::Python => include_str!("python.txt"),
    };
    text["== ".len()..].split("\n== ").filter_map(|template| template.split_once('\n'))
}

/// `module` fills the blanks `module`, `Module` and `MODULE`, each in its own case.
fn fill(line: &str, module: &str, blanks: &[(&str, &str)]) -> String {
    let mut filled = String::new();
    for (index, part) in line.split('$').enumerate() {
        match part {
            _ if index % 2 == 0 => filled += part,
            "module" => filled += module,
            "Module" => filled += &(module[..1].to_uppercase() + &module[1..]),
            "MODULE" => filled += &module.to_uppercase(),
            _ => filled += blanks.iter().find(|(key, _)| *key == part).expect("every blank is given").1,
        }
    }
    filled
}

impl Writer {
    pub(super) fn new(language: Language) -> Writer {
        Writer {
            random: Rng::with_seed(1),
            lines: 0,
            files: BTreeMap::new(),
            language,
            templates: templates(language).collect(),
            auto_lines: templates(Language::Auto).map(|(name, text)| (name, text.split('\n').count())).collect(),
            imports: BTreeMap::new(),
            header: String::new(),
            body: String::new(),
        }
    }

    /// The blanks `small`, `k` and `limit` get random numbers, with which no product passes 31 bits.
    pub(super) fn write(&mut self, template: &str, module: &str, blanks: &[(&str, &str)]) {
        let [small, k, limit] = [2..7, 2..1000, 5000..28000].map(|range| self.random.u32(range).to_string());
        let blanks = [blanks, &[("small", &small), ("k", &k), ("limit", &limit)]].concat();
        for line in self.templates[template].split('\n') {
            let (text, line) = line.strip_prefix('^').map_or((&mut self.body, line), |line| (&mut self.header, line));
            _ = writeln!(text, "{}", fill(line, module, &blanks));
        }
        self.lines += self.auto_lines[template];
    }

    /// The name may have the blanks of the module that it is from.
    pub(super) fn import(&mut self, from: &str, name: &str) {
        self.imports.entry(from.to_owned()).or_default().insert(fill(name, from, &[]));
    }

    /// Makes a module of all that has been written since the last.
    pub(super) fn end_module(&mut self, module: &str) {
        let body = std::mem::take(&mut self.body);
        let mut imports = std::mem::take(&mut self.imports);
        imports.remove(module);
        for (from, names) in imports {
            self.write("import", module, &[("from", &from), ("names", &Vec::from_iter(names).join(", "))]);
        }
        let mut text = format!("{}\n{body}", std::mem::take(&mut self.body));
        if self.language == Language::C {
            text.insert_str(0, &format!("#include \"{module}.h\"\n"));
            self.files.insert(format!("{module}.h"), std::mem::take(&mut self.header));
        }
        self.files.insert(self.language.file_name(module), format!("{}\n", text.trim()));
    }
}
