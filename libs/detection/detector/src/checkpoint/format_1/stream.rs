//! Takes values from a checkpoint of format 1 one at a time, and passes them on as chunks.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::blocks::BlockReader;
use crate::checkpoint::{
    chunk::{Header, SectionWriter, Sink},
    columns::{Column, ColumnType, Columns, path},
    error::CheckpointError,
    raw,
};

/// The rows that are held in memory on their way from one format to the other.
const BATCH_ROWS: usize = 4096;

/// The records that 0.1.0 stored as they lay in memory. None has padding. `name:type*3` is an array of three.
const RECORDS: [(&str, &str); 18] = [
    ("Average", "mean:f32 count:u8"),
    ("MeanAndSpread", "average:Average spread:f32"),
    ("Level", "hour:f32 day:f32"),
    ("Meter", "step:f32 hour:f32 day:f32 peak:Level usual:Level"),
    ("DayMeter", "day:f32 peak:f32 usual:f32"),
    ("Calendar", "step:i64 day_start:u16 days:u16"),
    ("Rhythm", "gaps:u16*16 count:u32 last_start:i64"),
    ("Example", "start_and_port:i64 sizes:u32*2"),
    ("ServiceKey", "server:u32 proto:u8 port:u16"),
    ("EdgeKey", "client:u32 service:ServiceKey"),
    ("Service", "clients:u32 opened_hour:Average opened_day:Average sent_day:MeanAndSpread sent_size:Average"),
    (
        "Birth",
        "at:i64 tenant_steps:u16 client_hours:u8 peer_clients:u8 burst:u16 after_kerberos:bool after_visitor:bool \
         pair_is_older:bool",
    ),
    (
        "Edge",
        "last_seen:i64 recent_steps:u64 examples:Example*2 active_steps:u32 connections:u32 longest_seconds:f32 \
         opened:Meter sent:Meter received:DayMeter key:EdgeKey birth:Birth calendar:Calendar rhythm:Rhythm \
         sent_size:MeanAndSpread received_size:MeanAndSpread usual_sent_size:Average unanswered:Average \
         continued:Average duration:Average solitude:Average paired:bool",
    ),
    (
        "Dormant",
        "birth:Birth last_seen:i64 calendar:Calendar usual_opened:Level usual_sent:Level usual_received:f32 \
         connections:u32 active_steps:u32 usual_sent_size:Average paired:bool",
    ),
    (
        "Meters",
        "Opened:Meter Served:Meter OutsideVisits:Meter Kerberos:Meter NewOutside:Meter NewInside:Meter \
         NewOddPort:Meter NewMail:Meter NewRare:Meter FailedOutside:Meter FailedInside:Meter Upload:Meter Push:Meter",
    ),
    ("Key", "addresses:u64 ports:u64"),
    ("Seen", "is_some:bool end:u32 length:u32 bytes:f32 sensor:u32"),
    ("Connection", "opened:i64 last_end:i64 seen:Seen*2 tickets:u32*2 is_waiting:bool*2 is_client:bool*2"),
];

/// Adds the columns of a number's type, or of one of [`RECORDS`].
pub(super) fn describe(name: &str, type_name: &str, columns: &mut Vec<Column>) {
    if let Some((item, length)) = type_name.split_once('*') {
        for index in 0..length.parse().unwrap_or(0_u8) {
            describe(&path(name, &index.to_string()), item, columns);
        }
    } else if let Some((_, fields)) = RECORDS.iter().find(|(record, _)| *record == type_name) {
        for (field, field_type) in fields.split(' ').filter_map(|field| field.split_once(':')) {
            describe(&path(name, field), field_type, columns);
        }
    } else {
        let column_type = spoor_text::by_name::<ColumnType>(type_name);
        let column_type = column_type.unwrap_or_else(|_| unreachable!("{type_name} is not a type of format 1"));
        columns.push(Column { name: name.to_owned(), column_type });
    }
}

/// A record or an array of numbers, as it lay in memory.
#[derive(Serialize, Deserialize)]
pub(super) struct Bytes(#[serde(with = "raw")] pub Vec<u8>);

pub(super) struct Stream<'de, 'source, 'sink> {
    postcard: postcard::Deserializer<'de, &'de mut BlockReader<'source>>,
    sink: &'de mut Sink<'sink>,
    header: Header,
}

impl<'de, 'source: 'de, 'sink> Stream<'de, 'source, 'sink> {
    pub fn new(blocks: &'de mut BlockReader<'source>, sink: &'de mut Sink<'sink>) -> Self {
        Self { postcard: postcard::Deserializer::from_flavor(blocks), sink, header: Header::default() }
    }

    pub fn next<T: DeserializeOwned>(&mut self) -> Result<T, CheckpointError> {
        T::deserialize(&mut self.postcard).map_err(|_| CheckpointError::Damaged)
    }

    /// Sends what follows to this section.
    pub fn durable(&mut self, section: &str) -> &mut Self {
        self.header = Header { section: section.to_owned(), version: 1, durable: true, ..Header::default() };
        self
    }

    pub fn rebuildable(&mut self, section: &str) -> &mut Self {
        self.durable(section).header.durable = false;
        self
    }

    pub fn writer(&mut self) -> SectionWriter<'_, 'sink> {
        SectionWriter { header: self.header.clone(), sink: self.sink }
    }

    pub fn document(&mut self, part: &str, value: &impl Serialize) -> Result<(), CheckpointError> {
        self.writer().document(part, value)
    }

    /// Passes the next value on as it is.
    pub fn copy<T: DeserializeOwned + Serialize>(&mut self, part: &str) -> Result<(), CheckpointError> {
        let value: T = self.next()?;
        self.document(part, &value)
    }

    /// Reads the next list or map a batch at a time. `take` is also told the length of the whole.
    pub fn batches<Item: DeserializeOwned>(
        &mut self,
        mut take: impl FnMut(&mut Self, Vec<Item>, usize) -> Result<(), CheckpointError>,
    ) -> Result<(), CheckpointError> {
        let length: usize = self.next()?;
        for start in (0..length).step_by(BATCH_ROWS) {
            let batch = (start..length.min(start + BATCH_ROWS)).map(|_| self.next()).collect::<Result<_, _>>()?;
            take(self, batch, length)?;
        }
        Ok(())
    }

    pub fn copy_map<Key: Columns + DeserializeOwned + Copy, Value: Columns + DeserializeOwned>(
        &mut self,
        part: &str,
    ) -> Result<(), CheckpointError> {
        self.batches(|stream, batch: Vec<(Key, Value)>, _| {
            stream.writer().table(part, batch.iter().map(|(key, value)| (*key, value)))
        })
    }

    /// Passes on a map whose keys and values are of these [`RECORDS`].
    pub fn copy_raw_map(&mut self, part: &str, key: &str, value: &str) -> Result<(), CheckpointError> {
        self.batches(|stream, batch: Vec<(Bytes, Bytes)>, length| {
            let mut rows = Vec::new();
            for (key, value) in batch {
                rows.extend(key.0);
                rows.extend(value.0);
            }
            stream.raw_rows(part, (key, value), length, &rows)
        })
    }

    pub fn raw_rows(
        &mut self,
        part: &str,
        (key, value): (&str, &str),
        length: usize,
        rows: &[u8],
    ) -> Result<(), CheckpointError> {
        let mut columns = Vec::new();
        describe("key", key, &mut columns);
        describe("", value, &mut columns);
        let mut writer = self.writer();
        writer.begin(part, columns, length);
        writer.send(rows)
    }
}
