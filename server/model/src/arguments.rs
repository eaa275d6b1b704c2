//! Reading the arguments of `llm-complete` and `embed`.

use autolive_zio::{Error, Value};

use crate::Options;

pub(crate) fn text(value: &Value) -> Result<String, Error> {
    if let Value::Str(text) = value { Ok(text.clone()) } else { Err(value.type_error("string")) }
}

pub(crate) fn options(arguments: &[Value]) -> Result<Options, Error> {
    let (mut options, refuse) = (Options::default(), |why: String| Err(Error::new(format!("llm-complete: {why}"))));
    for pair in arguments.chunks(2) {
        let Value::Keyword(key) = &pair[0] else { return Err(pair[0].type_error("keyword")) };
        match (key.as_str(), pair.get(1)) {
            ("temperature", Some(&Value::Int(value @ 0..))) => options.temperature = Some(value as f64),
            ("temperature", Some(&Value::Float(value @ 0.0..f64::INFINITY))) => options.temperature = Some(value),
            ("temperature", _) => return refuse(":temperature takes a non-negative number".into()),
            ("max-tokens", Some(&Value::Int(count @ 1..))) => options.max_tokens = Some(count.unsigned_abs()),
            ("max-tokens", _) => return refuse(":max-tokens takes a positive Integer".into()),
            ("stop", Some(Value::Str(stop))) => options.stops.push(stop.clone()),
            ("stop", _) => return refuse(":stop takes a string".into()),
            _ => return refuse(format!("unknown option :{key}")),
        }
    }
    Ok(options)
}

pub(crate) fn texts(value: &Value) -> Result<Vec<String>, Error> {
    let texts = match value {
        Value::Vector(items) | Value::List(items) => items.iter().map(text).collect::<Result<_, _>>()?,
        Value::Nil => Vec::new(),
        single => vec![text(single)?],
    };
    if texts.is_empty() || texts.iter().any(String::is_empty) {
        return Err(Error::new("embed: the input is empty, or holds an empty text"));
    }
    Ok(texts)
}
