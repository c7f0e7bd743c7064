//! For `#[serde(with = "raw")]`: a long `Vec` of numbers as one string of little-endian bytes, which is far faster.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserializer, Serializer,
    de::{Error, Visitor},
};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const _: () = assert!(cfg!(target_endian = "little"), "checkpoints would not move between machines");

pub(crate) fn serialize<T: IntoBytes + Immutable, S: Serializer>(items: &[T], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_bytes(items.as_bytes())
}

pub(crate) fn deserialize<'de, T: FromBytes + IntoBytes, D: Deserializer<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    from.deserialize_byte_buf(Numbers(PhantomData))
}

struct Numbers<T>(PhantomData<T>);

impl<T: FromBytes + IntoBytes> Visitor<'_> for Numbers<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the bytes of some numbers")
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Vec<T>, E> {
        let mut items: Vec<T> = std::iter::repeat_with(T::new_zeroed).take(bytes.len() / size_of::<T>()).collect();
        bytes.write_to(items.as_mut_bytes()).map_err(|_| E::invalid_length(bytes.len(), &self))?;
        Ok(items)
    }
}
