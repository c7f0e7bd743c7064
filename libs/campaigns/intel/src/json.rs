//! Reads JSON as a stream. Of a long array, only what each item comes to is kept.

use std::{
    fmt,
    io::{self, BufReader, Read},
    marker::PhantomData,
};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error, SeqAccess, Visitor},
};

use crate::error::{LoadError, MAX_INDICATORS};

const MAX_VALUE_BYTES: usize = 32 << 20;

pub(crate) fn parse<T: DeserializeOwned>(json: impl Read) -> Result<T, LoadError> {
    serde_json::from_reader(BufReader::with_capacity(1 << 16, ShortValues { json, unbroken: 0 }))
        .map_err(|error| if error.is_io() { LoadError::Io(error.into()) } else { error.into() })
}

/// The parser holds each value whole, so this refuses a long stretch in which no object ends.
struct ShortValues<R> {
    json: R,
    unbroken: usize,
}

impl<R: Read> Read for ShortValues<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.json.read(buffer)?;
        self.unbroken = if buffer[..length].contains(&b'}') { 0 } else { self.unbroken + length };
        if self.unbroken > MAX_VALUE_BYTES {
            return Err(io::Error::other("a JSON value is over the limit of 32 MiB"));
        }
        Ok(length)
    }
}

pub(crate) trait Kept: Sized {
    type Item: DeserializeOwned;

    fn of(item: Self::Item) -> impl IntoIterator<Item = Self>;
}

pub(crate) struct Gathered<T>(pub Vec<T>);

impl<T> Default for Gathered<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Kept> Deserialize<'de> for Gathered<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Gatherer(PhantomData))
    }
}

struct Gatherer<T>(PhantomData<T>);

impl<'de, T: Kept> Visitor<'de> for Gatherer<T> {
    type Value = Gathered<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut kept = Vec::new();
        while let Some(item) = items.next_element()? {
            kept.extend(T::of(item));
            if kept.len() > MAX_INDICATORS {
                return Err(A::Error::custom(LoadError::TooMany));
            }
        }
        Ok(Gathered(kept))
    }
}
