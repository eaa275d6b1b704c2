//! Makes random programs that are well typed and that end.
//!
//! They mix all widths of number with strings, collections, enums, closures, specs and early exits, and print as they
//! go. All but the globals is freed by the time that the last line prints how many heap blocks are in use.

use fastrand::Rng;

const INTEGERS: [&str; 8] = ["int", "uint", "byte", "i8", "u16", "i16", "i64", "u64"];
const OTHERS: [&str; 14] = [
    "float",
    "double",
    "bool",
    "str",
    "Item",
    "Shape",
    "[3]int",
    "[]str",
    "List<Item>",
    "?str",
    "(i64, str)",
    "Map<int, str>",
    "fn(int) str",
    "Named",
];

const DECLARATIONS: &str = r#"spec Named { fn name() str; mut fn rename(to str) }
type Item as Named {
    id int
    weight double
    label str
    flags [2]byte
    fn name() str { .label + f"-${.id}" }
    mut fn rename(to str) { .label = to }
    fn bump(by int) int { .id += by; .id }
}
enum Shape { Dot, Line i16, Text str, Boxed { item Item, scale float } }
var total i64 = 1
var table = [3, 1, 4]
fn pick<T>(first bool, a T, b T) T { first ? a : b }
"#;

#[derive(Clone)]
struct Variable {
    name: String,
    ty: &'static str,
    is_mutable: bool,
}

struct Function {
    /// Each with its mode.
    params: Vec<(&'static str, &'static str)>,
    result: &'static str,
}

struct Generator {
    random: Rng,
    scope: Vec<Variable>,
    functions: Vec<Function>,
    names: usize,
    /// What `return` must give, where it may be used.
    result: Option<&'static str>,
    in_loop: bool,
    /// Calls are rationed, since their number would otherwise grow exponentially.
    calls_left: u32,
}

pub(crate) fn program(seed: u64) -> String {
    let mut this = Generator {
        random: Rng::with_seed(seed),
        scope: Vec::new(),
        functions: Vec::new(),
        names: 0,
        result: None,
        in_loop: false,
        calls_left: 0,
    };
    let mut text = DECLARATIONS.to_owned();
    for index in 0..this.random.usize(1..4) {
        let params: Vec<_> =
            (0..this.random.usize(0..6)).map(|_| (this.choose(&["", "", "mut ", "move "]), this.ty())).collect();
        let result = this.ty();
        this.enter(Some(result));
        let list: Vec<_> =
            params.iter().map(|&(mode, ty)| format!("{mode}{} {ty}", this.declare(ty, !mode.is_empty()))).collect();
        text += &format!(
            "fn f{index}({}) {result} {{\n{}return {}\n}}\n",
            list.join(", "),
            this.statements(2),
            this.value(result, 2)
        );
        this.functions.push(Function { params, result });
    }
    this.enter(None);
    let body = this.statements(3) + &this.statements(2) + &this.statements(1);
    let shown: Vec<_> = this
        .scope
        .iter()
        .filter(|variable| !variable.ty.starts_with("fn"))
        .map(|variable| variable.name.as_str())
        .collect();
    text + &format!("fn work() {{\n{body}print({})\n}}\nwork()\nprint(heap_blocks())\n", shown.join(", "))
}

impl Generator {
    fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())]
    }

    fn ty(&mut self) -> &'static str {
        if self.random.u8(..5) < 2 { self.choose(&INTEGERS) } else { self.choose(&OTHERS) }
    }

    fn enter(&mut self, result: Option<&'static str>) {
        self.scope = [("total", "i64"), ("table", "[3]int")]
            .map(|(name, ty)| Variable { name: name.into(), ty, is_mutable: true })
            .into();
        (self.result, self.calls_left) = (result, 4);
    }

    fn declare(&mut self, ty: &'static str, is_mutable: bool) -> String {
        self.names += 1;
        self.scope.push_mut(Variable { name: format!("v{}", self.names), ty, is_mutable }).name.clone()
    }

    fn scoped(&mut self, inside: impl FnOnce(&mut Self) -> String) -> String {
        let outer = self.scope.len();
        let text = inside(self);
        self.scope.truncate(outer);
        text
    }

    /// A variable of the type, or a part of one.
    fn place(&mut self, ty: &str, for_writing: bool) -> Option<String> {
        let index = self.random.i8(-3..3);
        let parts = [
            ("Item", ".id", "int"),
            ("Item", ".label", "str"),
            ("Item", ".weight", "double"),
            ("Item", ".flags[1]", "byte"),
            ("[3]int", &format!("[{index}]"), "int"),
            ("[]str", "[0]", "str"),
            ("List<Item>", "[-1]", "Item"),
            ("List<Item>", "[0].label", "str"),
            ("(i64, str)", ".0", "i64"),
            ("(i64, str)", ".1", "str"),
        ];
        let usable = self.scope.iter().filter(|variable| variable.is_mutable || !for_writing);
        let paths = |variable: &Variable| {
            let inner =
                parts.iter().filter(|(whole, _, part)| *whole == variable.ty && *part == ty).map(|(_, path, _)| *path);
            Vec::from_iter(
                inner.chain((variable.ty == ty).then_some("")).map(|path| format!("{}{path}", variable.name)),
            )
        };
        self.random.choice(Vec::from_iter(usable.flat_map(paths)))
    }

    fn statements(&mut self, depth: u32) -> String {
        (0..self.random.usize(1..5)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn block(&mut self, depth: u32) -> String {
        self.scoped(|this| format!("{{\n{}}}", this.statements(depth - 1)))
    }

    fn exit(&mut self) -> Option<String> {
        match self.result {
            _ if self.in_loop && self.random.bool() => Some(self.choose(&["break", "continue"]).to_owned()),
            result => Some(format!("return {}", self.value(result?, 1))),
        }
    }

    fn statement(&mut self, depth: u32) -> String {
        let ty = self.ty();
        match self.random.u8(..if depth == 0 { 10 } else { 14 }) {
            0 | 1 if let Some(place) = self.place(ty, true) => format!("{place} = {}", self.value(ty, 2)),
            2 if let Some(place) = self.place(ty, true).filter(|_| INTEGERS.contains(&ty)) => {
                format!("{place} {}= {}", self.choose(&["+", "-", "*", "^", ">>"]), self.value(ty, 2))
            }
            3 if let Some(place) = self.place("str", true) => {
                format!("{place} += {}.slice(0, 6)", self.value("str", 1))
            }
            4 if let Some(list) = self.place("List<Item>", false) => {
                format!("if {list}.len() < 4 {{ {list}.push({}) }} else {{ {list}.remove(1) }}", self.value("Item", 1))
            }
            5 if let Some(map) = self.place("Map<int, str>", false) => {
                format!("{map}[{} & 3] = {}", self.value("int", 1), self.value("str", 1))
            }
            6 if let Some(named) = self.place("Named", true) => format!("{named}.rename({})", self.value("str", 1)),
            7 if !ty.starts_with("fn") => format!("print({})", self.value(ty, 3)),
            8 if let Some(exit) = self.exit() => format!("if {} {{ {exit} }}", self.value("bool", 1)),
            10 => format!("if {} {} else {}", self.value("bool", 2), self.block(depth), self.block(depth)),
            11 | 12 => self.scoped(|this| {
                let (source, element) =
                    this.choose(&[("", "int"), ("[3]int", "int"), ("[]str", "str"), ("List<Item>", "Item")]);
                let source =
                    if source.is_empty() { format!("0..{}", this.random.u8(..4)) } else { this.value(source, 1) };
                let (name, outer) = (this.declare(element, false), std::mem::replace(&mut this.in_loop, true));
                // The body may make the list longer.
                let text = format!(
                    "for round, {name} in {source} {{\nif round > 3 {{ break }}\n{}}}",
                    this.statements(depth - 1)
                );
                this.in_loop = outer;
                text
            }),
            13 => self.branches(|this| this.block(depth)),
            _ => {
                let (value, is_mutable) = (self.value(ty, 3), self.random.bool());
                format!("{} {} {ty} = {value}", if is_mutable { "var" } else { "let" }, self.declare(ty, is_mutable))
            }
        }
    }

    fn branches(&mut self, mut body: impl FnMut(&mut Self) -> String) -> String {
        let subject = self.value("Shape", 1);
        let arms = [("Shape.Line(@) if @ > 0", "i16"), ("Shape.Text(@)", "str"), ("Shape.Boxed { item: @ }", "Item")]
            .map(|(pattern, ty)| {
                self.scoped(|this| format!("{} -> {}\n", pattern.replace('@', &this.declare(ty, false)), body(this)))
            });
        format!("is {subject} {{\n{}else -> {}\n}}", arms.concat(), body(self))
    }

    fn call(&mut self, ty: &str, depth: u32) -> Option<String> {
        let index = self
            .random
            .choice(Vec::from_iter((0..self.functions.len()).filter(|&index| self.functions[index].result == ty)))?;
        self.calls_left = self.calls_left.checked_sub(1)?;
        let (mut args, mut written) = (Vec::new(), Vec::new());
        for (mode, ty) in self.functions[index].params.clone() {
            args.push(match mode {
                "mut " => {
                    // What another route to a `mut` argument sees is not defined, so it is a local that nothing else reaches.
                    let own = self.value(ty, depth);
                    written.push((self.names, ty, own));
                    self.names += 1;
                    format!("m{}", self.names - 1)
                }
                "move " => format!("pick(true, {0}, {0})", self.value(ty, 0)),
                _ => self.value(ty, depth),
            });
        }
        let before =
            String::from_iter(written.iter().map(|(number, ty, value)| format!("var m{number} {ty} = {value}\n")));
        let after = String::from_iter(
            written.iter().filter(|(_, ty, _)| !ty.starts_with("fn")).map(|(number, ..)| format!("print(m{number})\n")),
        );
        Some(format!("({{\n{before}let result = f{index}({})\n{after}result\n}})", args.join(", ")))
    }

    /// Always a primary expression of exactly the type.
    fn value(&mut self, ty: &'static str, depth: u32) -> String {
        let next = depth.saturating_sub(1);
        match self.random.u8(..if depth == 0 { 5 } else { 16 }) {
            0..=3 if let Some(place) = self.place(ty, false) => place,
            5 | 10 if let Some(call) = self.call(ty, next) => call,
            6 => format!("({} ? {} : {})", self.value("bool", next), self.value(ty, next), self.value(ty, next)),
            7 if self.random.bool() => {
                format!("pick({}, {}, {})", self.value("bool", 0), self.value(ty, next), self.value(ty, next))
            }
            7 => format!("({})", self.branches(|this| this.value(ty, 0))),
            8 if let Some(exit) = self.exit() => {
                format!("(if {} {{ {exit} }} else {{ {} }})", self.value("bool", 0), self.value(ty, next))
            }
            9 if !ty.starts_with("fn") => format!("{}.clone()", self.value(ty, next)),
            _ if depth == 0 => self.leaf(ty),
            _ if INTEGERS.contains(&ty) => self.integer(ty, next),
            _ => self.compound(ty, next),
        }
    }

    fn leaf(&mut self, ty: &'static str) -> String {
        let (small, large) = (self.random.i64(-9..40), self.random.i64(..) >> self.random.u8(..60));
        let edge = self.choose(&[
            0,
            1,
            -1,
            255,
            256,
            4095,
            0x7FFF_FFFF,
            -0x8000_0000,
            0xFF00_FF00,
            0xFFFF_FFFF,
            i64::MIN,
            i64::MAX,
        ]);
        let number = self.choose(&[small, small, large, edge]);
        match ty {
            "float" | "double" => format!("({number}.0 / {}.0).as({ty})", self.random.u8(1..9)),
            "bool" => self.random.bool().to_string(),
            "str" => format!("\"{}\"", self.choose(&["", "a", "text", "longer than the smallest block of the heap"])),
            "Item" => format!("(Item {{ id: {small}, label: f\"n${{{small}}}\" }})"),
            "Shape" => self.choose(&["Shape.Dot", "Shape.Line(7)", "Shape.Text(\"t\".upper())"]).to_owned(),
            "[3]int" => format!("[{small}, 2, 3]"),
            "?str" => "(None as ?str)".to_owned(),
            _ if INTEGERS.contains(&ty) => format!("({number}).as({ty})"),
            _ => self.compound(ty, 0),
        }
    }

    fn integer(&mut self, ty: &'static str, depth: u32) -> String {
        let a = self.value(ty, depth);
        match self.random.u8(..12) {
            0 => format!("({a} {} ({} | 1))", self.choose(&["/", "%"]), self.value(ty, depth)),
            1 => format!("({a} {} ({} & 63))", self.choose(&["<<", ">>"]), self.value("int", depth)),
            2 => format!("{a}.{}({})", self.choose(&["shr", "sar", "rol", "ror", "bit_flip"]), self.random.i8(-2..66)),
            3 => format!(
                "{a}.{}().as({ty})",
                self.choose(&["count_ones", "leading_zeros", "trailing_zeros", "abs", "not"])
            ),
            4 | 5 => {
                let from =
                    if self.random.bool() { self.choose(&INTEGERS) } else { self.choose(&["float", "double", "bool"]) };
                format!("{}.as({ty})", self.value(from, depth))
            }
            6 if let Some(item) = self.place("Item", true) => format!("{item}.bump({a}.as(int)).as({ty})"),
            7 => format!("(-{a} + {}[({} & 3) - 1].as({ty}))", self.value("[3]int", depth), self.value("int", depth)),
            _ => format!("({a} {} {})", self.choose(&["+", "-", "*", "&", "|", "^"]), self.value(ty, depth)),
        }
    }

    fn compound(&mut self, ty: &'static str, depth: u32) -> String {
        let choice = self.random.u8(..4);
        let template = match (ty, choice) {
            ("float" | "double", 0) => {
                format!("@{}@.as({ty})", self.choose(&["int", "uint", "i64", "u64", "float", "double"]))
            }
            ("float" | "double", 1) => format!("@{ty}@.{}()", self.choose(&["abs", "sqrt", "floor", "round", "sin"])),
            ("float" | "double", _) => format!("(@{ty}@ {} -@{ty}@)", self.choose(&["+", "-", "*", "/"])),
            ("bool", 0) => format!("(@bool@ {} !@bool@)", self.choose(&["&&", "||"])),
            ("bool", 1) => format!("(@{0}@ == @{0}@)", self.choose(&["Item", "Shape", "[]str", "?str", "(i64, str)"])),
            ("bool", _) => format!(
                "(@{0}@ {1} @{0}@)",
                self.choose(&["int", "uint", "i8", "i64", "u64", "float", "double", "str"]),
                self.choose(&["<", "<=", ">", ">=", "==", "!="])
            ),
            ("str", 0) => "(@str@ + @str@).slice(0, 50)".to_owned(),
            ("str", 1) => format!(
                "@{}@.to(str).slice(0, 50)",
                self.choose(&["int", "u64", "double", "Shape", "List<Item>", "Map<int, str>"])
            ),
            ("str", 2) => self
                .choose(&["(@?str@ ?? @str@)", "@Named@.name()", "(@Map<int, str>@.get(@int@ & 3) ?? \"none\")"])
                .to_owned(),
            ("str", _) => "@fn(int) str@(@int@)".to_owned(),
            ("Item", _) => "Item(@int@, @double@, @str@, [@byte@, 1])".to_owned(),
            ("Shape", _) => {
                self.choose(&["Shape.Line(@i16@)", "Shape.Text(@str@)", "Shape.Boxed(@Item@, @float@)"]).to_owned()
            }
            ("[3]int", _) => "[@int@, @int@, @int@]".to_owned(),
            ("[]str", _) => "[@str@, @str@][0..]".to_owned(),
            ("List<Item>", _) => "List.new(@Item@, @Item@)".to_owned(),
            ("?str", _) => "Some(@str@)".to_owned(),
            ("(i64, str)", _) => "(@i64@, @str@)".to_owned(),
            ("Named", _) => "(@Item@ as Named)".to_owned(),
            ("Map<int, str>", _) => "({\nlet map Map<int, str> = {}\nmap[1] = @str@\nmap\n})".to_owned(),
            _ => return self.closure(depth),
        };
        // Each type between two `@` stands for a value of that type.
        let fill = |part: &str| {
            INTEGERS.iter().chain(&OTHERS).find(|ty| **ty == part).map_or(part.to_owned(), |ty| self.value(ty, depth))
        };
        template.split('@').map(fill).collect()
    }

    /// It captures no closure, so that no cycle of handles can form and no call goes on for ever.
    fn closure(&mut self, depth: u32) -> String {
        let outer = (self.result.take(), std::mem::take(&mut self.in_loop), std::mem::take(&mut self.calls_left));
        let whole = self.scope.clone();
        self.scope.retain(|variable| !variable.ty.starts_with("fn"));
        let text = self.scoped(|this| {
            let (moves, name) = (this.choose(&["", "move "]), this.declare("int", false));
            let effect = if depth > 0 { this.statement(0) } else { String::new() };
            format!("({moves}({name} int) => {{\n{effect}\nreturn {}\n}})", this.value("str", 0))
        });
        self.scope = whole;
        (self.result, self.in_loop, self.calls_left) = outer;
        text
    }
}
