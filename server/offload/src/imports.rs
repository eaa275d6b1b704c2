//! Functions that the embedder supplies in place of Zio definitions.

use std::collections::BTreeMap;
use std::sync::Arc;

use autolive_kernel::{Signature, Type};
use autolive_zio::Value;

/// By the qualified name of the definition, such as `user/read-sensor`.
pub type Imports = BTreeMap<String, Import>;

type Callback = dyn Fn(&[Value]) -> Result<Value, String> + Send + Sync;

#[derive(Clone)]
pub struct Import {
    /// What the program calls it.
    pub export: String,
    pub signature: Signature,
    callback: Arc<Callback>,
}

impl Import {
    pub fn value(
        export: &str,
        params: &[Type],
        result: Type,
        callback: impl Fn(&[Value]) -> Result<Value, String> + Send + Sync + 'static,
    ) -> Import {
        Import {
            export: export.into(),
            signature: Signature { params: params.into(), result },
            callback: Arc::new(callback),
        }
    }

    pub fn void(
        export: &str,
        params: &[Type],
        callback: impl Fn(&[Value]) -> Result<(), String> + Send + Sync + 'static,
    ) -> Import {
        Import::value(export, params, Type::Void, move |arguments| callback(arguments).map(|()| Value::Nil))
    }

    pub(crate) fn call(&self, arguments: &[Value]) -> Result<Value, String> {
        let (value, wanted) = ((self.callback)(arguments)?, self.signature.result);
        if type_of(&value) == Some(wanted) { Ok(value) } else { Err(format!("its result is not {}", wanted.hint())) }
    }
}

pub(crate) fn type_of(value: &Value) -> Option<Type> {
    match value {
        Value::Int(_) => Some(Type::I64),
        Value::Float(_) => Some(Type::F64),
        Value::Bool(_) => Some(Type::Bool),
        Value::F64Buffer(_) => Some(Type::F64Buffer),
        Value::Nil => Some(Type::Void),
        _ => None,
    }
}
