//! Stores the records that come in millions as they lie in memory, which is several times faster than field by field.
//!
//! A change to the layout of such a type is therefore a change of the checkpoint's format.

use std::fmt;

use serde::{
    Deserializer, Serializer,
    de::{Error, Visitor},
};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const _: () = assert!(cfg!(target_endian = "little"), "checkpoints would not move between machines");

/// Implements serde's traits for a type that has zerocopy's `IntoBytes`, `Immutable` and `TryFromBytes`.
macro_rules! stored_raw {
    ($name:ty) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_bytes(zerocopy::IntoBytes::as_bytes(self))
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::checkpoint::raw::parse(deserializer, |bytes| {
                    zerocopy::TryFromBytes::try_read_from_bytes(bytes).ok()
                })
            }
        }
    };
}
pub(crate) use stored_raw;

/// With [`deserialize`], for a `Vec` of numbers under `#[serde(with = "raw")]`.
pub(crate) fn serialize<T: IntoBytes + Immutable, S: Serializer>(items: &[T], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_bytes(items.as_bytes())
}

pub(crate) fn deserialize<'de, T: FromBytes + IntoBytes, D: Deserializer<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    parse(from, |bytes| {
        let mut items: Vec<T> = std::iter::repeat_with(T::new_zeroed).take(bytes.len() / size_of::<T>()).collect();
        bytes.write_to(items.as_mut_bytes()).ok()?;
        Some(items)
    })
}

pub(crate) fn parse<'de, T, D: Deserializer<'de>>(from: D, parser: impl Fn(&[u8]) -> Option<T>) -> Result<T, D::Error> {
    from.deserialize_byte_buf(Parser(parser))
}

struct Parser<F>(F);

impl<T, F: Fn(&[u8]) -> Option<T>> Visitor<'_> for Parser<F> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the bytes of a record")
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<T, E> {
        self.0(bytes).ok_or_else(|| E::invalid_length(bytes.len(), &self))
    }
}
