//! Bytecode as text, for people.

use core::fmt::{self, Display, Formatter};

use super::{Access, Callee, Edge, Exit, Function, Op, Region, Value, Width};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, size) in self.areas.iter().enumerate() {
            writeln!(f, "area{index}: {size} bytes")?;
        }
        for (index, block) in self.blocks.iter().enumerate() {
            write!(f, "b{index}(")?;
            for (position, &param) in block.params.iter().enumerate() {
                write!(f, "{}{param}: {:?}", if position == 0 { "" } else { ", " }, self.type_of(param))?;
            }
            writeln!(f, "):")?;
            for inst in &block.insts {
                match inst.result {
                    Some(result) => writeln!(f, "    {result}: {:?} = {}", self.type_of(result), inst.op)?,
                    None => writeln!(f, "    {}", inst.op)?,
                }
            }
            writeln!(f, "    {}", block.exit)?;
        }
        Ok(())
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

struct List<'a>(&'a [Value]);

impl Display for List<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "(")?;
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(at, value)| write!(f, "{}{value}", if at == 0 { "" } else { ", " }))?;
        write!(f, ")")
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Op::Const(bits @ 0..=0xFF_FFFF) => write!(f, "{bits}"),
            Op::Const(bits) => write!(f, "{bits:#x}"),
            Op::Symbol(symbol) => write!(f, "@{}", symbol.0),
            Op::Area(area) => write!(f, "area{}", area.0),
            Op::Unary(op, a) => write!(f, "{op:?} {a}"),
            Op::Binary(op, a, b) => write!(f, "{op:?} {a}, {b}"),
            Op::Select(test, a, b) => write!(f, "Select {test}, {a}, {b}"),
            Op::Load(access) => write!(f, "Load {access}"),
            Op::Store(access, value) => write!(f, "Store {access}, {value}"),
            Op::Call(Callee::Direct(symbol), args, _) => write!(f, "Call @{}{}", symbol.0, List(args)),
            Op::Call(Callee::Indirect(slot), args, _) => write!(f, "Call {slot}{}", List(args)),
            Op::Call(Callee::Service(service), args, _) => write!(f, "Call {service:?}{}", List(args)),
            Op::Check(test, _) => write!(f, "Check {test}"),
            Op::Index(index, len, _) => write!(f, "Index {index}, {len}"),
            Op::Poll(_) => write!(f, "Poll"),
        }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.width != Width::Full {
            write!(f, "{:?} ", self.width)?;
        }
        let region = match self.region {
            Region::Data => "",
            Region::Header => "header",
            Region::Volatile => "volatile",
            Region::Device(_) => "device",
        };
        write!(f, "{region}[{} + {}]", self.address, self.offset as i32)
    }
}

impl Display for Edge {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "b{}{}", self.to.0, List(&self.args))
    }
}

impl Display for Exit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Exit::Jump(edge) => write!(f, "Jump {edge}"),
            Exit::Branch(test, [yes, no]) => write!(f, "Branch {test}, {yes}, {no}"),
            Exit::Return(Some(value)) => write!(f, "Return {value}"),
            Exit::Return(None) => write!(f, "Return"),
            Exit::Trap(_) => write!(f, "Trap"),
        }
    }
}
