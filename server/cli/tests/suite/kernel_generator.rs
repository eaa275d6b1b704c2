//! Random kernels, which are well typed and always end.

use autolive_offload::Type::{self, Bool, F64, F64Buffer, I64};
use autolive_zio::Value;
use fastrand::Rng;

const SCALARS: [Type; 3] = [I64, F64, Bool];
const INTEGERS: [i64; 9] = [0, 1, -1, 2, 3, -7, (1 << 53) + 1, i64::MAX, i64::MIN];
const FLOATS: [f64; 11] =
    [0.0, -0.0, 1.0, 2.0, 0.1, -2.5, 9007199254740992.0, 9223372036854775808.0, 1e300, 5e-324, f64::NAN];

pub(crate) struct Generator {
    rng: Rng,
    /// Each calls only those before it.
    pub functions: Vec<(String, Vec<Type>, Type)>,
    locals: Vec<(String, Type)>,
}

impl Generator {
    pub(crate) fn new(seed: u64) -> Generator {
        Generator { rng: Rng::with_seed(seed), functions: Vec::new(), locals: Vec::new() }
    }

    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.rng.usize(..all.len())].clone()
    }

    pub(crate) fn value(&mut self, ty: Type) -> Value {
        match ty {
            I64 if self.rng.bool() => Value::Int(self.pick(&INTEGERS)),
            I64 => Value::Int(self.rng.i64(-9..40)),
            F64 if self.rng.u8(..3) == 0 => Value::Float(self.pick(&FLOATS)),
            F64 => Value::Float(self.rng.f64() * 20.0 - 4.0),
            F64Buffer => {
                Value::F64Buffer(Vec::from_iter((0..self.rng.u8(..8)).map(|at| f64::from(at % 3) * 1.5)).into())
            }
            _ => Value::Bool(self.rng.bool()),
        }
    }

    pub(crate) fn function(&mut self) -> String {
        let (name, result) = (format!("f{}", self.functions.len()), self.pick(&SCALARS));
        let params = Vec::from_iter((0..self.rng.u8(..6)).map(|_| self.pick(&[I64, F64, F64, Bool, F64Buffer])));
        self.locals = params.iter().enumerate().map(|(position, &ty)| (format!("p{position}"), ty)).collect();
        let written = Vec::from_iter(self.locals.iter().map(|(name, ty)| format!("^{} {name}", ty.hint()))).join(" ");
        let text = format!("(defn ^{} {name} [{written}] {})\n", result.hint(), self.expr(result, 4));
        self.functions.push((name, params, result));
        text
    }

    /// One that is not hidden.
    fn local(&mut self, ty: Type) -> Option<String> {
        let is_visible = |&(position, (name, _)): &(usize, &(String, Type))| {
            self.locals[position + 1..].iter().all(|later| later.0 != *name)
        };
        let fitting = self.locals.iter().enumerate().filter(is_visible).filter(|(_, local)| local.1 == ty);
        let names = Vec::from_iter(fitting.map(|(_, local)| local.0.clone()));
        (!names.is_empty()).then(|| self.pick(&names))
    }

    fn within(&mut self, bound: &[(&str, Type)], ty: Type, depth: u32) -> String {
        self.locals.extend(bound.iter().map(|&(name, ty)| (name.to_owned(), ty)));
        let inside = self.expr(ty, depth);
        self.locals.truncate(self.locals.len() - bound.len());
        inside
    }

    fn several(&mut self, count: std::ops::Range<u8>, types: &[Type], depth: u32) -> Vec<String> {
        let types = Vec::from_iter((0..self.rng.u8(count)).map(|_| self.pick(types)));
        types.into_iter().map(|ty| self.expr(ty, depth)).collect()
    }

    fn expr(&mut self, ty: Type, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self.local(ty).filter(|_| self.rng.u8(..4) > 0).unwrap_or_else(|| match self.value(ty) {
                Value::Int(whole) => whole.to_string(),
                Value::Float(float) => format!("{float:?}").to_lowercase(),
                other => (other == Value::Bool(true)).to_string(),
            });
        };
        let other = self.pick(&SCALARS);
        match self.rng.u8(..12) {
            0 => format!("(if {} {} {})", self.expr(Bool, depth), self.expr(ty, depth), self.expr(ty, depth)),
            1 => {
                let [test, arm, second, other_arm, otherwise] =
                    [Bool, ty, Bool, ty, ty].map(|ty| self.expr(ty, depth / 2));
                format!("(cond ({test} {arm}) ({second} {other_arm}) (else {otherwise}))")
            }
            2 => format!("(let [x {}] {})", self.expr(other, depth), self.within(&[("x", other)], ty, depth)),
            3 => {
                let (start, step) = (self.expr(ty, depth / 2), self.within(&[("i", I64), ("x", ty)], ty, depth));
                format!("(loop [i 0 x {start}] (if (< i {}) (recur (inc i) {step}) x))", self.rng.u8(..4))
            }
            4 => format!("(do (observe {}) {})", self.expr(F64, depth / 2), self.expr(ty, depth)),
            5 => self.call(ty, depth).unwrap_or_else(|| self.expr(ty, 0)),
            _ => self.operation(ty, depth),
        }
    }

    fn call(&mut self, ty: Type, depth: u32) -> Option<String> {
        let fitting = Vec::from_iter(self.functions.iter().rev().take(8).filter(|it| it.2 == ty).cloned());
        let (name, params, _) = (!fitting.is_empty()).then(|| self.pick(&fitting))?;
        let argument = |ty| if ty == F64Buffer { self.local(ty) } else { Some(self.expr(ty, depth / 2)) };
        Some(format!("({name} {})", params.into_iter().map(argument).collect::<Option<Vec<_>>>()?.join(" ")))
    }

    fn operation(&mut self, ty: Type, depth: u32) -> String {
        let (arithmetic, buffer) = (self.pick(&["+", "-", "*", "/"]), self.local(F64Buffer));
        let (operator, operands) = match (ty, self.rng.u8(..8), buffer) {
            (I64, 0, _) => ("mod", self.several(2..3, &[I64], depth)),
            (I64, 1, Some(buffer)) => ("f64-buffer-len", vec![buffer]),
            (I64, 2, _) if self.rng.u8(..4) == 0 => ("f64->index", self.several(1..2, &[F64], 0)),
            (I64 | F64, 3, _) => (self.pick(&["inc", "dec", "-", "+"]), self.several(1..2, &[ty], depth)),
            (I64, ..) => (arithmetic, self.several(2..4, &[I64], depth)),
            (F64, 0, _) => (self.pick(&["float", "sqrt", "/"]), self.several(1..2, &[I64, F64], depth)),
            (F64, 1, Some(buffer)) => ("f64-buffer-get", vec![buffer, self.expr(I64, 0)]),
            (F64, 2, _) => ("read-scaled", self.several(1..2, &[F64], depth)),
            (F64, ..) => {
                let mut operands = self.several(1..3, &[I64, F64], depth);
                operands.insert(self.rng.usize(..=operands.len()), self.expr(F64, depth));
                (arithmetic, operands)
            }
            (_, 0, _) => ("not", self.several(1..2, &[Bool], depth)),
            (_, 1 | 2, _) => (self.pick(&["and", "or"]), self.several(1..4, &[Bool], depth)),
            (_, 3, _) => ("=", self.several(0..4, &[I64, F64, F64, Bool], depth)),
            _ => (self.pick(&["<", "<=", ">", ">="]), self.several(2..4, &[I64, F64], depth)),
        };
        format!("({operator} {})", operands.join(" "))
    }
}
