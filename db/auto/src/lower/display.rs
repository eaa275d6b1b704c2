//! Display forms. A sink is the address of a string to append to, or `None` for the console, which needs no heap.

use autolive_ir::{Address, Reason};
use autolive_syntax::auto::Kind;
use autolive_vm::service::{self, Service};

use super::{Held, Lowerer};
use crate::body::{Id, Op};
use crate::constant::{Constant, text_object};
use crate::decl::DeclKind;
use crate::items::Field;
use crate::layout::Property;
use crate::prelude::{NONE, known};
use crate::ty::{Head, Ty};
use crate::unit::{Glue, Part};

type Sink = Option<Address>;

/// Text that is known, or a value that has been borrowed.
enum Piece<'db> {
    Text(String),
    Value(Held, Ty<'db>),
}

impl<'db> Lowerer<'_, 'db> {
    /// The parts of interpolations and sums of strings, so that none of those is built only to be copied.
    fn flatten(&self, id: Id, parts: &mut Vec<Id>) {
        match &self.body[id].op {
            op @ (Op::Format(_) | Op::Binary(Kind::Plus, ..)) if self.body[id].ty == Ty::Str => {
                op.each_child(|part| self.flatten(part, parts))
            }
            _ => parts.push(id),
        }
    }

    /// Evaluates everything before anything is shown, since a part may print.
    fn pieces_of(&mut self, ids: &[Id]) -> Vec<Piece<'db>> {
        let (mut parts, mut pieces) = (Vec::new(), Vec::new());
        ids.iter().for_each(|&id| self.flatten(id, &mut parts));
        let body = self.body;
        let text = |id: Id| if let Op::Constant(Constant::Text(text)) = &body[id].op { Some(text) } else { None };
        let last_active = parts.iter().rposition(|&part| !self.is_inert(part));
        for (position, part) in parts.into_iter().enumerate() {
            let ty = body[part].ty;
            match (text(part), pieces.last_mut()) {
                (Some(text), Some(Piece::Text(last))) => last.push_str(text),
                (Some(text), _) => pieces.push(Piece::Text(text.to_string())),
                (None, _) if Some(position) >= last_active => pieces.push(Piece::Value(self.borrow(part), ty)),
                (None, _) => pieces.push(Piece::Value(self.snapshot(part), ty)),
            }
        }
        pieces
    }

    fn show_pieces(&mut self, sink: Sink, pieces: Vec<Piece<'db>>) {
        for piece in pieces {
            match piece {
                Piece::Text(text) => self.show_text(sink, &text),
                Piece::Value(held, ty) => self.show(sink, held, ty, false),
            }
        }
    }

    pub(super) fn concatenate(&mut self, id: Id) -> Held {
        let text = self.code.area(4);
        self.scoped(|this| {
            let mut pieces = this.pieces_of(&[id]);
            match pieces.first() {
                Some(&Piece::Value(first, Ty::Str)) => {
                    this.copy(first, text, Ty::Str);
                    pieces.remove(0);
                }
                _ => this.zero(text, Ty::Str),
            }
            this.show_pieces(Some(text), pieces);
        });
        self.hold(text, Ty::Str)
    }

    fn mark_output(&mut self, marker: u8) {
        let marker = self.code.word(marker.into());
        self.code.service(Service::PrintByte, vec![marker]);
    }

    pub(super) fn print(&mut self, marker: Option<u8>, parts: &[Id]) {
        let pieces = self.pieces_of(parts);
        marker.inspect(|&marker| self.mark_output(marker));
        self.show_pieces(None, pieces);
    }

    pub(super) fn log(&mut self, parts: &[Id]) {
        self.print(Some(service::IMPORT_CALL), parts);
        self.mark_output(service::PLAIN_OUTPUT);
    }

    pub(super) fn trap(&mut self, parts: &[Id]) {
        match parts {
            &[only] if let Op::Constant(Constant::Text(text)) = &self.body[only].op => {
                self.code.trap(Reason::Stated(text.as_str().into()))
            }
            _ => {
                self.print(Some(service::TRAP_MESSAGE), parts);
                self.code.trap(Reason::Unstated);
            }
        }
    }

    pub(super) fn show_result(&mut self, value: Held, ty: Ty<'db>) {
        if ty.lacks(self.db, Property::Display).is_some() {
            return;
        }
        self.mark_output(service::RESULT);
        if ty == Ty::BYTE {
            let args = Vec::from_iter(self.pass(value, ty));
            self.library("print_hex", &[], args);
        } else {
            self.show(None, value, ty, ty == Ty::Char);
            self.show_text(None, if ty == Ty::UINT { "u" } else { "" });
        }
    }

    fn sink_type(&self, sink: Sink) -> Ty<'db> {
        if sink.is_some() { Ty::Str } else { Ty::named(self.db, known(self.db).console, &[]) }
    }

    fn sink_args(&mut self, sink: Sink, value: Held, ty: Ty<'db>) -> Vec<autolive_vm::bytecode::Value> {
        sink.map(|sink| self.code.pointer(sink)).into_iter().chain(self.pass(value, ty)).collect()
    }

    fn show_text(&mut self, sink: Sink, text: &str) {
        match (sink, text.as_bytes()) {
            (_, []) => {}
            (None, &[byte]) => self.mark_output(byte),
            (_, bytes) => {
                let text = Held::Scalar(self.code.symbol(text_object(bytes)));
                self.show(sink, text, Ty::Str, false);
            }
        }
    }

    pub(super) fn show(&mut self, sink: Sink, mut value: Held, ty: Ty<'db>, quoted: bool) {
        let db = self.db;
        let (method, quote) = match ty {
            Ty::Str => ("put", "\""),
            Ty::Char => ("put_char", "'"),
            Ty::Bool => ("put_bool", ""),
            Ty::Float => ("put_float", ""),
            Ty::Double => ("put_double", ""),
            _ if let Some(int) = ty.storage(db).filter(|_| ty.is_integer() || ty.is_numbered(db)) => {
                let narrow = self.pass(value, ty).unwrap_or_else(|| self.code.word(0));
                value = Held::Scalar(self.convert(narrow, ty, if int.signed { Ty::I64 } else { Ty::U64 }));
                (if int.signed { "put_int" } else { "put_uint" }, "")
            }
            // Only a spec value, or the message of a trap, can come to show such a thing.
            Ty::Compound(_) if ty.lacks(db, Property::Display).is_some() => {
                return self.show_text(sink, &ty.display(db));
            }
            Ty::Compound(_) => {
                let glue =
                    Glue::Show { to_console: sink.is_none(), quoted: quoted && ty.decl(db) == Some(known(db).option) };
                let args = self.sink_args(sink, value, ty);
                self.code.call(self.unit(Part::Glue(glue, ty)), args, None);
                return;
            }
            _ => return self.show_text(sink, "()"),
        };
        let quote = if quoted { quote } else { "" };
        self.show_text(sink, quote);
        let args = self.sink_args(sink, value, ty);
        self.library_method(self.sink_type(sink), method, &[], args);
        self.show_text(sink, quote);
    }

    pub(super) fn show_parts(&mut self, sink: Sink, value: Held, ty: Ty<'db>, quoted: bool) {
        let (db, known) = (self.db, known(self.db));
        let name = ty.decl(db).map_or("", |decl| decl.name(db));
        if ty.is_kind(db, DeclKind::Spec) {
            let object = self.word_of(value);
            let (slot, args) = (
                self.boxed_glue(object, Glue::ShowBoxed { to_console: sink.is_none() }),
                self.sink_args(sink, value, ty),
            );
            self.code.call_slot(slot, args, None);
        } else if ty.is_handle(db) || ty.element(db).is_some() || ty.decl(db) == Some(known.range) {
            let args = self.pass(value, ty).into_iter().chain(sink.map(|sink| self.code.pointer(sink))).collect();
            self.library_method(ty, "show_in", &[self.sink_type(sink)], args);
        } else if ty.is_kind(db, DeclKind::Enum) {
            let place = self.in_memory(value, ty);
            self.each_variant(value, ty, |_| true, &|this, index| {
                let (variant, offsets) = (&ty.variants(db)[index], &ty.layout(db).offsets[index]);
                match ty.decl(db) {
                    Some(decl) if decl == known.option && index != NONE => {
                        this.show(sink, Held::Memory(place.plus(offsets[0])), variant.fields[0].ty, quoted);
                    }
                    Some(decl) if decl.is_builtin(db) => {
                        this.show_fields(sink, &variant.name, place, &variant.fields, offsets, None)
                    }
                    _ => this.show_fields(
                        sink,
                        &format!("{name}.{}", variant.name),
                        place,
                        &variant.fields,
                        offsets,
                        variant.named.then_some(" "),
                    ),
                }
            });
        } else {
            let padding = match ty.head(db) {
                Some(Head::Tuple) => None,
                Some(Head::Record(_)) => Some(""),
                _ => Some(" "),
            };
            let place = self.in_memory(value, ty);
            self.show_fields(sink, name, place, ty.fields(db), &ty.layout(db).offsets[0], padding);
        }
    }

    /// With padding, the fields are named and in braces.
    fn show_fields(
        &mut self,
        sink: Sink,
        name: &str,
        place: Address,
        fields: &[Field<'db>],
        offsets: &[u32],
        padding: Option<&str>,
    ) {
        let (open, close) =
            padding.map_or(("(".to_owned(), ")".to_owned()), |pad| (format!("{pad}{{{pad}"), format!("{pad}}}")));
        for (index, (field, &offset)) in fields.iter().zip(offsets).enumerate() {
            let before = if index == 0 { format!("{name}{open}") } else { ", ".to_owned() };
            self.show_text(sink, &if padding.is_some() { format!("{before}{}: ", field.name) } else { before });
            self.show(sink, Held::Memory(place.plus(offset)), field.ty, true);
        }
        self.show_text(sink, if fields.is_empty() { name } else { &close });
    }
}
