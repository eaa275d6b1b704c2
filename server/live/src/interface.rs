//! What the firmware offers a program and asks of it. All of it is checked before any code is sent.

use std::sync::Arc;

use anyhow::{Context, Result};
use autolive_base::Hash;
use autolive_ir::image::{Foreign, Id, Image, Piece};
use autolive_ir::shape::{CONTENT, Number, SECOND_WORD};
use autolive_ir::{Address, Builder, Symbol};
use autolive_vm::control::{capability, slot};
use autolive_vm::ops::{Binary, Type};
use autolive_vm::service::{CELL, Service};
use rustc_hash::FxHashMap;

use crate::linker::synthetic;
use crate::migration::finished;
use crate::simulation::Simulation;

pub(crate) struct Interface {
    pub capabilities: u32,
    pub functions: Vec<Function>,
    /// The address of the word that leads to an export's arguments.
    pub cells: u32,
    /// The simulator goes without the imports that it lacks, and logs their calls.
    pub is_lenient: bool,
    /// Counts the changes to the simulation. It is part of the code that calls that, so each change is a patch, and takes
    /// up a program that the simulation had stopped.
    pub revision: u32,
}

#[derive(PartialEq)]
pub(crate) struct Function {
    role: Role,
    pub name: String,
    /// As Auto spells them.
    pub params: Vec<&'static str>,
    pub result: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Import,
    Export,
    Interrupt,
}

const fn int(bits: u8, signed: bool) -> Option<Number> {
    Some(Number::Int { bits, signed })
}

/// Each type that can cross, as Auto, Rust and C spell it.
const TYPES: [(&str, &[&str], Option<Number>); 13] = [
    ("void", &["", "()", "void"], None),
    ("str", &["&[u8]", "autolive_text"], None),
    ("bool", &["bool", "_Bool"], int(8, false)),
    ("byte", &["u8", "uint8_t"], int(8, false)),
    ("i8", &["i8", "int8_t"], int(8, true)),
    ("u16", &["u16", "uint16_t"], int(16, false)),
    ("i16", &["i16", "int16_t"], int(16, true)),
    ("uint", &["u32", "uint32_t"], int(32, false)),
    ("int", &["i32", "int32_t"], int(32, true)),
    ("u64", &["u64", "uint64_t"], int(64, false)),
    ("i64", &["i64", "int64_t"], int(64, true)),
    ("float", &["f32", "float"], Some(Number::Float)),
    ("double", &["f64", "double"], Some(Number::Double)),
];

const FEATURES: [(u32, &str, &str); 4] = [
    (capability::MATHS, "maths", "calls a function of libm"),
    (capability::FLOAT_TEXT, "float-text", "turns a floating-point number into text"),
    (capability::FLOAT_PARSE, "float-parse", "reads a floating-point number from text"),
    (capability::SOFT_FLOAT, "soft-float", "does floating-point arithmetic that this core has no instruction for"),
];

pub(crate) fn number(name: &str) -> Option<Number> {
    TYPES.iter().find(|(own, ..)| *own == name)?.2
}

fn signature(name: &str, params: &[impl AsRef<str>], result: &str) -> String {
    let params = Vec::from_iter(params.iter().map(AsRef::as_ref)).join(", ");
    format!("fn {name}({params}){}", if result == "void" { String::new() } else { format!(" {result}") })
}

impl Function {
    /// From `kind;name;result;parameters`.
    pub(crate) fn parse(declaration: &str) -> Result<Function> {
        let declaration = declaration.replace(char::is_whitespace, "");
        let [role, name, result, params] = declaration.split(';').collect::<Vec<_>>()[..] else {
            anyhow::bail!("the firmware's table of functions is damaged");
        };
        let role = match role {
            "import" => Role::Import,
            "export" => Role::Export,
            _ => Role::Interrupt,
        };
        let ty = |written: &str, may_be_text: bool| {
            let found =
                TYPES.iter().find(|(own, spellings, _)| spellings.contains(&written) && (may_be_text || *own != "str"));
            found.map(|(own, ..)| *own).with_context(|| {
                format!(
                    "the firmware declares `{name}` with the type `{written}`, which cannot cross to a program there"
                )
            })
        };
        let params = params.split(',').map(|param| ty(param, role == Role::Import)).collect::<Result<Vec<_>>>()?;
        let params = params.into_iter().filter(|&param| param != "void").collect();
        Ok(Function { role, name: name.to_owned(), params, result: ty(result, false)? })
    }

    /// What the host must have in order to supply or call it.
    pub(crate) fn on_host(own: &Foreign, is_import: bool) -> Result<Function, String> {
        let ty = |written: &String, may_be_text: bool| {
            let found =
                TYPES.iter().map(|(name, ..)| *name).find(|name| name == written && (may_be_text || *name != "str"));
            found.ok_or_else(|| format!("`{}` has the type `{written}`, which cannot cross to Zio there", own.name))
        };
        let params = own.params.iter().map(|param| ty(param, is_import)).collect::<Result<_, _>>()?;
        Ok(Function {
            role: if is_import { Role::Import } else { Role::Export },
            name: own.name.to_string(),
            params,
            result: ty(&own.result, false)?,
        })
    }

    fn check(&self, own: &Foreign) -> Result<(), String> {
        let (ours, theirs) =
            (signature(&own.name, &own.params, &own.result), signature(&self.name, &self.params, self.result));
        if ours != theirs {
            return Err(format!("the program has `{ours}`, but the firmware has `{theirs}`"));
        }
        if self.role == Role::Interrupt && !own.is_interrupt {
            return Err(format!(
                "the firmware calls `{}` from an interrupt, so it must be marked `#[interrupt]`",
                self.name
            ));
        }
        Ok(())
    }

    fn entry(&self) -> Id {
        Id::new(&format!("(export {})", self.name), Hash::default())
    }

    /// Puts the arguments in cells for the firmware, or with a revision for the simulation, which can fail.
    fn import(&self, id: &Id, position: usize, revision: Option<u32>) -> Piece {
        let mut code = Builder::new(id.clone());
        let cells = code.area(CELL * self.params.len().max(1 + usize::from(revision.is_some())) as u32);
        for (&param, cell) in self.params.iter().zip((0..).map(|index| cells.plus(index * CELL))) {
            let value = code.param(number(param).map_or(Type::I32, |number| number.access().0));
            if param == "str" {
                let (bytes, len) = (
                    code.with(Binary::Add, value, CONTENT.into()),
                    code.load_word(Address::header(value, SECOND_WORD)),
                );
                code.store_word(cell, bytes);
                code.store_word(cell.plus(4), len);
            } else {
                code.store_word(cell, value);
            }
        }
        let args = vec![code.word(position as u32), cells.base];
        code.service(Service::Import, args);
        if let Some(revision) = revision {
            let (outcome, revision) = (code.load_word(cells.plus(CELL)), code.word(revision));
            code.check(outcome, "the simulation has failed");
            code.store_word(cells.plus(CELL), revision);
        }
        let result = number(self.result).map(|number| code.load(cells, number.access().0, number.access().1));
        code.returns(result.map(|result| code.type_of(result)));
        code.ret(result);
        synthetic(finished(code))
    }

    /// Takes the arguments from the firmware's cells.
    fn export(&self, id: &Id, cells: u32) -> Piece {
        let mut code = Builder::new(self.entry());
        let cells = code.word(cells);
        let cells = Address::data(code.load_word(Address::data(cells)));
        let params = self.params.iter().filter_map(|param| number(param)).zip(0..);
        let args = params
            .map(|(number, index)| code.load(cells.plus(index * CELL), number.access().0, number.access().1))
            .collect();
        let result = code.call(id.clone(), args, number(self.result).map(|number| number.access().0));
        result.inspect(|&result| code.store_word(cells, result));
        let done = code.word(1);
        code.returns(Some(Type::I32));
        code.ret(Some(done));
        synthetic(finished(code))
    }
}

impl Interface {
    /// Whether the program's frames lie outside the loader's RAM.
    pub(crate) fn has_own_stack(&self, is_interpreted: bool) -> bool {
        self.capabilities & capability::OWN_STACK != 0 && !is_interpreted
    }

    pub(crate) fn check_capabilities(&self, needs: u32, function: &str) -> Result<(), String> {
        match FEATURES.iter().find(|(bit, ..)| needs & !self.capabilities & bit != 0) {
            Some((_, feature, deed)) => {
                Err(format!("`{function}` {deed}, and the firmware lacks the feature `{feature}`"))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn slot_of(&self, id: &Id) -> Option<u32> {
        let position =
            self.functions.iter().position(|function| id.name.starts_with("(export") && function.entry() == *id)?;
        Some(slot::RESERVED + position as u32)
    }

    fn supplier(&self, import: &Foreign) -> Option<(usize, &Function)> {
        self.functions
            .iter()
            .enumerate()
            .find(|(_, function)| function.role == Role::Import && function.name == *import.name)
    }

    /// Gives the image with code that calls the imports, and code for the firmware to call; and the imports that nothing
    /// supplies.
    pub(crate) fn bind(
        &self,
        image: &Arc<Image>,
        simulation: Option<&Simulation>,
    ) -> Result<(Arc<Image>, Vec<Arc<str>>), String> {
        let (mut calls, mut unsupplied) = (Vec::new(), Vec::new());
        for import in &image.imports {
            let simulated = simulation.map(|simulation| simulation.supply(import)).transpose()?.flatten();
            match (simulated, self.supplier(import)) {
                (Some((position, function)), _) => {
                    calls.push((&import.id, function.import(&import.id, position, Some(self.revision))))
                }
                (None, Some((position, function))) => {
                    function.check(import)?;
                    calls.push((&import.id, function.import(&import.id, position, None)));
                }
                (None, None) if self.is_lenient => unsupplied.push(import.name.clone()),
                (None, None) => return Err(format!("the firmware does not supply the import `{}`", import.name)),
            }
        }
        if self.functions.is_empty() && calls.is_empty() {
            return Ok((image.clone(), unsupplied));
        }
        let mut pieces: FxHashMap<_, _> =
            image.pieces.iter().map(|piece| (&piece.code.id, piece.clone())).chain(calls).collect();
        let mut bound = Vec::new();
        for function in self.functions.iter().filter(|function| function.role != Role::Import) {
            let mut namesakes = image.exports.iter().filter(|export| *export.name == function.name);
            let export = match (namesakes.next(), namesakes.next()) {
                (Some(export), None) => export,
                (None, _) => {
                    return Err(format!("the firmware calls `{}`, which the program does not export", function.name));
                }
                _ => return Err(format!("the program exports more than one `{}`", function.name)),
            };
            function.check(export)?;
            bound.push(function.export(&export.id, self.cells));
        }
        // The code that only logged the imports' calls is left behind.
        let releasers = image.variables.iter().filter_map(|variable| variable.releaser());
        let roots = [&image.entry, &image.fault].into_iter().chain(&image.step).chain(releasers);
        let mut work: Vec<Id> = roots.chain(image.exports.iter().map(|export| &export.id)).cloned().collect();
        while let Some(id) = work.pop() {
            let Some(piece) = pieces.remove(&id) else { continue };
            for symbol in &bound.push_mut(piece).code.symbols {
                symbol.each(&mut |symbol| {
                    work.extend(if let Symbol::Code(id) = symbol { Some(id.clone()) } else { None })
                });
            }
        }
        let spares = image.spares.iter().cloned().chain(pieces.into_values()).collect();
        Ok((Arc::new(Image { pieces: bound, spares, ..Image::clone(image) }), unsupplied))
    }
}
