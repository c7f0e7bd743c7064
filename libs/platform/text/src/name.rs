//! The names that plain enums have in JSON, for everywhere else that they are written or read.

use serde::{
    Serialize,
    de::{DeserializeOwned, value},
};

/// `Severity::High` is `high`. Empty for a value that is not written as one string.
pub fn name_of(value: impl Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(name)) => name,
        _ => String::new(),
    }
}

pub fn by_name<T: DeserializeOwned>(name: &str) -> Result<T, value::Error> {
    T::deserialize(value::StrDeserializer::new(name))
}
