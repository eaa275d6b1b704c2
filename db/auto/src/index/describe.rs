//! Facts about an entity that its text does not show.

use autolive_base::{Db, SymbolKind};
use autolive_ir::Symbol;

use crate::constant::{Constant, Evaluation, constant};
use crate::decl::{Decl, DeclKind};
use crate::entity::{Callee, Entity};
use crate::items::{own_instance, own_type};
use crate::layout::CONTENT;
use crate::methods::{method, required_methods, specs};
use crate::program::{kept_locals, main_loop};
use crate::ty::{Instance, Ty};
use crate::unit::{Part, Unit, Variable};

/// In bytes. It is the same on every target.
pub struct Storage {
    pub size: u32,
    pub align: u32,
    /// Of a field, within its struct or its enum.
    pub offset: Option<u32>,
    /// Of a struct: how much of it no field takes.
    pub padding: u32,
    /// Whether it only points at its content.
    pub is_pointer: bool,
}

/// `None` where it depends on type arguments.
pub fn storage<'db>(db: &'db dyn Db, entity: &Entity<'db>) -> Option<Storage> {
    let is_sized = |ty: &Ty<'db>| !ty.has_error(db) && !matches!(ty, Ty::Const(_)) && ty.flaw(db).is_none();
    let ty = entity.type_in(db).filter(is_sized)?;
    let owner = entity.place.filter(|_| entity.kind == SymbolKind::Field).map(|place| own_type(db, place.decl));
    let offset = owner.filter(is_sized).and_then(|owner| {
        let variants = (0..owner.variants(db).len()).map(Some).chain(owner.variants(db).is_empty().then_some(None));
        let fields = variants.flat_map(|variant| Entity::fields(db, owner, variant));
        let mut placed = fields.zip(owner.layout(db).offsets.iter().flatten());
        placed.find(|(field, _)| field.place == entity.place).map(|(_, &offset)| offset)
    });
    let is_pointer = ty.is_pointer(db);
    let taken = (ty.is_kind(db, DeclKind::Struct) && !is_pointer)
        .then(|| ty.fields(db).iter().map(|field| field.ty.size(db)).sum::<u32>());
    let padding = taken.map_or(0, |taken| ty.size(db) - taken);
    Some(Storage { size: ty.size(db), align: ty.align(db), offset, padding, is_pointer })
}

/// The value of a numbered variant, or of a constant that is a number, a text or a plain variant.
pub fn constant_text<'db>(db: &'db dyn Db, entity: &Entity<'db>) -> Option<String> {
    let ty = entity.type_in(db)?;
    if entity.kind == SymbolKind::Variant {
        let variant = ty.variants(db).iter().find(|variant| variant.name == entity.name);
        return variant.filter(|_| ty.is_plain_enum(db)).map(|variant| variant.number.to_string());
    }
    let own = own_instance(db, entity.decl().filter(|decl| decl.kind(db) == DeclKind::Const)?);
    let Evaluation::Value(value) = (!own.has_error(db)).then(|| constant(db, own))? else { return None };
    Some(match (value, ty) {
        (Constant::Text(text), _) => format!("{text:?}"),
        (Constant::Data(literal), Ty::Str) if let [(_, Symbol::Literal(object))] = &literal.links[..] => {
            format!("{:?}", String::from_utf8_lossy(&object.bytes[CONTENT as usize..]))
        }
        (Constant::Data(_), _) => return None,
        (&Constant::Bits(bits), Ty::Bool) => (bits != 0).to_string(),
        (&Constant::Bits(bits), Ty::Char) => format!("{:?}", char::from_u32(bits as u32)?),
        (&Constant::Bits(bits), Ty::Float) => format!("{:?}", f32::from_bits(bits as u32)),
        (&Constant::Bits(bits), Ty::Double) => format!("{:?}", f64::from_bits(bits)),
        (&Constant::Bits(bits), Ty::Int(int)) if int.wrap(bits) > 9 => format!("{0} // {0:#X}", int.wrap(bits)),
        (&Constant::Bits(bits), Ty::Int(int)) => int.wrap(bits).to_string(),
        (&Constant::Bits(bits), _) => {
            let number = ty.storage(db)?.wrap(bits);
            format!("{}.{}", ty.display(db), ty.variants(db).iter().find(|variant| variant.number == number)?.name)
        }
    })
}

/// The methods that a struct or an `ext` must have for its specs and has not, each as the type would have it.
pub fn missing_methods<'db>(db: &'db dyn Db, owner: Decl<'db>) -> Vec<Callee<'db>> {
    let ty = own_type(db, owner);
    let is_missing = |required: &Instance<'db>| {
        let found = method(db, ty, required.decl(db).name(db).clone(), false).as_ref();
        found.is_none_or(|found| found.via.is_empty() && crate::methods::is_abstract(db, found.decl))
    };
    let mut seen = rustc_hash::FxHashSet::default();
    let required = specs(db, ty).into_iter().flat_map(|spec| required_methods(db, spec, ty));
    required.filter(is_missing).filter(|it| seen.insert(it.decl(db).name(db))).map(Callee::Function).collect()
}

/// What the running program calls a global, or a local above the main loop.
pub fn variable_name<'db>(db: &'db dyn Db, entity: &Entity<'db>) -> Option<&'db str> {
    let place = entity.place?;
    let variable = match entity.kind {
        SymbolKind::Global => Variable::Global(place.decl),
        SymbolKind::Local if place.decl.kind(db) == DeclKind::Module || place.decl.name(db) == "main" => {
            let owner = main_loop(db).filter(|owner| owner.decl(db) == place.decl)?;
            let body = crate::check::body(db, owner);
            kept_locals(db, owner).into_iter().find(|&(local, ..)| body[local].at == place.node)?.1
        }
        _ => return None,
    };
    Some(Unit::new(db, Part::Variable(variable)).name(db))
}
