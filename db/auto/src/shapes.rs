//! Describes types as plain data, for the tools that work on a running program's state.

use autolive_base::Db;
use autolive_ir::image::{Foreign, Holder, Id};
use autolive_ir::shape::{CONTENT, Counting, Field, Fill, Kind, Number, Object, Role, Schema, Shape, Variant};
use autolive_ir::{Symbol, shape};
use rustc_hash::FxHashMap;

use crate::behaviour::modes;
use crate::decl::{Decl, DeclKind};
use crate::hir::Mode;
use crate::items::{own_instance, result_type, signature};
use crate::layout::Property;
use crate::lower;
use crate::methods::method;
use crate::prelude::{item, known};
use crate::ty::{Head, Instance, Int, Ty};
use crate::unit::{Glue, Part, Unit, id};

/// With the code that it names.
#[derive(Debug, Clone, PartialEq, Eq, salsa::SalsaValue)]
pub struct Described<'db, T> {
    pub description: T,
    pub code: Vec<Unit<'db>>,
}

#[salsa::tracked]
pub fn schema<'db>(db: &'db dyn Db, ty: Ty<'db>, _: ()) -> Described<'db, Schema> {
    Describer::new(db, ty).finish()
}

/// The allocator's two functions, which a migration uses too.
pub fn allocator<'db>(db: &'db dyn Db) -> [Unit<'db>; 2] {
    ["allocate", "free"].map(|name| Unit::new(db, Part::Function(Instance::of(db, item(db, name), &[]))))
}

/// What the state holds when it holds this code, if it can.
pub fn holder<'db>(db: &'db dyn Db, unit: Unit<'db>) -> Option<Described<'db, Holder>> {
    let function = |params: Vec<Ty<'db>>, result| Ty::new(db, Head::Function, [params, vec![result]].concat());
    let (of, mark, content) = match *unit.part(db) {
        Part::Adapter(named) => {
            let params = signature(db, named).params.iter().map(|param| param.ty).collect();
            (function(params, result_type(db, named)), Symbol::Code(unit), Vec::new())
        }
        Part::Closure(owner, routine) => {
            let (params, result, captures) = lower::stored_closure(db, owner, routine)?;
            (function(params, result), Symbol::Code(unit), captures)
        }
        Part::Boxed(ty, spec) => (spec, lower::table(db, ty, spec), vec![("value".into(), ty)]),
        _ => return None,
    };
    let Described { description: object, code } = match content.is_empty() {
        true => Described { description: None, code: Vec::new() },
        false => {
            let tuple =
                Ty::new(db, Head::Tuple, [Ty::UINT].into_iter().chain(content.iter().map(|part| part.1)).collect());
            let Described { description, code } = Describer::new(db, tuple).finish_as_captures(&content);
            Described { description: Some(description), code }
        }
    };
    let mark = mark.map(&mut |&unit| id(db, unit).clone());
    Some(Described { description: Holder { of: of.fingerprint(db), mark, object }, code })
}

pub fn foreign<'db>(db: &'db dyn Db, function: Decl<'db>) -> (Foreign, Unit<'db>) {
    let instance = own_instance(db, function);
    let unit = Unit::new(db, Part::Function(instance));
    let params = signature(db, instance).params.iter().zip(modes(db, instance)).map(|(param, mode)| match mode {
        Mode::View => param.ty.display(db),
        Mode::Mut => format!("mut {}", param.ty.display(db)),
        Mode::Move => format!("move {}", param.ty.display(db)),
    });
    let foreign = Foreign {
        name: function.name(db).as_str().into(),
        id: id(db, unit).clone(),
        params: params.collect(),
        result: result_type(db, instance).display(db),
        is_interrupt: function.shape(db).has_attribute("interrupt"),
    };
    (foreign, unit)
}

struct Describer<'db> {
    db: &'db dyn Db,
    types: Vec<Ty<'db>>,
    positions: FxHashMap<Ty<'db>, u32>,
    code: Vec<Unit<'db>>,
}

fn number(Int { bits, signed }: Int) -> Number {
    Number::Int { bits, signed }
}

impl<'db> Describer<'db> {
    fn new(db: &'db dyn Db, root: Ty<'db>) -> Self {
        Describer { db, types: vec![root], positions: FxHashMap::from_iter([(root, 0)]), code: Vec::new() }
    }

    fn shapes(&mut self, mut shapes: Vec<Shape>) -> Schema {
        while let Some(&ty) = self.types.get(shapes.len()) {
            let kind = self.kind(ty);
            shapes.push(self.shape(ty, kind));
        }
        Schema(shapes.into())
    }

    fn finish(mut self) -> Described<'db, Schema> {
        Described { description: self.shapes(Vec::new()), code: self.code }
    }

    /// The root is a tuple of the word that leads to code and then the content, and stands for the cell that holds it.
    fn finish_as_captures(mut self, content: &[(crate::hir::Name, Ty<'db>)]) -> Described<'db, Schema> {
        let (db, tuple) = (self.db, self.types[0]);
        let cell = Ty::named(db, known(db).cell, &[tuple]);
        self.positions.clear();
        let mut fields = self.fields(tuple, 0, CONTENT).split_off(1);
        fields.iter_mut().zip(content).for_each(|(field, (name, _))| field.name = name.as_str().into());
        let object = Object { fields, ..self.object(cell, Role::Captures, Vec::new()) };
        let root = self.shape(cell, Kind::Object(object));
        Described { description: self.shapes(vec![root]), code: self.code }
    }

    fn position(&mut self, ty: Ty<'db>) -> u32 {
        *self.positions.entry(ty).or_insert_with(|| {
            self.types.push(ty);
            self.types.len() as u32 - 1
        })
    }

    fn name(&mut self, part: Part<'db>) -> Id {
        id(self.db, *self.code.push_mut(Unit::new(self.db, part))).clone()
    }

    fn shape(&mut self, ty: Ty<'db>, kind: Kind) -> Shape {
        let db = self.db;
        let counting = ty.is_counted(db).then(|| Counting {
            retain: self.name(Part::Glue(Glue::Retain, ty)),
            release: self.name(Part::Glue(Glue::Release, ty)),
        });
        let zero = match () {
            () if ty.lacks(db, Property::Zero).is_some() || ty.decl(db) == Some(known(db).cell) => Fill::Impossible,
            () if ty != Ty::Str && ty.lacks(db, Property::ZeroBits).is_none() => Fill::Zeros,
            () => Fill::Code(self.name(Part::Glue(Glue::Zero, ty))),
        };
        Shape { name: ty.display(db).into(), fingerprint: ty.fingerprint(db), size: ty.size(db), kind, counting, zero }
    }

    fn fields(&mut self, ty: Ty<'db>, variant: usize, start: u32) -> Vec<Field> {
        let db = self.db;
        let fields = ty.variants(db).get(variant).map_or(ty.fields(db), |variant| &variant.fields);
        let offsets = ty.layout(db).offsets.get(variant).into_iter().flatten();
        let describe = |(field, offset): (&crate::items::Field<'db>, &u32)| Field {
            name: field.name.as_str().into(),
            offset: start + offset,
            shape: self.position(field.ty),
            default: field.default.map(|default| self.name(Part::Default(default))),
        };
        fields.iter().zip(offsets).map(describe).collect()
    }

    fn object(&mut self, ty: Ty<'db>, role: Role, fields: Vec<Field>) -> Object {
        let size = CONTENT + ty.layout(self.db).size;
        Object { role, fields, size, destroy: self.name(Part::Glue(Glue::Destroy, ty)) }
    }

    fn kind(&mut self, ty: Ty<'db>) -> Kind {
        let (db, known) = (self.db, known(self.db));
        match (ty, ty.element(db)) {
            (Ty::Bool, _) => Kind::Bool,
            (Ty::Char, _) => Kind::Char,
            (Ty::Str, _) => Kind::Text,
            (Ty::Int(int), _) => Kind::Number(number(int)),
            (Ty::Float, _) => Kind::Number(Number::Float),
            (Ty::Double, _) => Kind::Number(Number::Double),
            (_, Some(element)) => match ty.array_len(db) {
                Some(len) => Kind::Array { element: self.position(element), len },
                None => Kind::List {
                    element: self.position(element),
                    is_value: !ty.is_handle(db),
                    destroy: self.name(Part::Glue(Glue::Destroy, element.list(db))),
                },
            },
            _ if ty.head(db) == Some(&Head::Function) => Kind::Closure,
            _ if ty.is_kind(db, DeclKind::Spec) => Kind::Boxed,
            _ if ty.is_handle(db) => {
                let role = match method(db, ty, "rehash".into(), true) {
                    Some(found) if ty.decl(db) == Some(known.map) => {
                        Role::Map(self.name(Part::Function(Instance::of(db, found.decl, &found.args))))
                    }
                    _ if ty.decl(db) == Some(known.set) => Role::Set,
                    _ => Role::Wrapper,
                };
                let fields = self.fields(ty, 0, CONTENT);
                Kind::Object(self.object(ty, role, fields))
            }
            _ if let Some(tag) = ty.definition(db).and_then(|definition| definition.tag) => {
                let mask = shape::Number::access(number(tag)).0.mask();
                let variants = ty.variants(db).iter().enumerate().map(|(index, variant)| Variant {
                    name: variant.name.as_str().into(),
                    bits: variant.number as u64 & mask,
                    fields: self.fields(ty, index, 0),
                });
                Kind::Choice { variants: variants.collect(), tag: number(tag) }
            }
            _ => Kind::Record { fields: self.fields(ty, 0, 0), is_sparse: ty.decl(db) == Some(item(db, "Entry")) },
        }
    }
}
