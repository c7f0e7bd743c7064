//! One JSON object to the records in it.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    Layout, LogOptions, Problem, azure,
    field::{Field, Nesting, append_key, nesting},
    json_shapes::{Leaf, Shapes},
    lines::{self, Record},
    row::{Cells, Row},
    row_reader::RowReader,
};
use crate::Output;

/// Azure's tuples lie deepest, five objects down.
const MAX_DEPTH: u8 = 8;
const MAX_LEAVES: usize = 256;
const MAX_PROBLEMS: usize = 100_000;

pub struct JsonRecords<'o> {
    options: &'o LogOptions,
    rows: RowReader,
    shapes: Shapes,
    line_record: Record,
    key: Vec<u8>,
    text: Vec<u8>,
}

/// What has been found in one object and those inside it.
#[derive(Default)]
struct Found<'j> {
    cells: Cells,
    layout: Layout,
    has_flow_id: bool,
    /// Records carried as strings: CloudWatch's events, and the lines that log shippers wrap.
    messages: Vec<&'j RawValue>,
    azure_tuples: Vec<&'j RawValue>,
    is_envelope: bool,
    /// Every value that was not looked into, if the object's shape is to be learned.
    leaves: Option<Vec<(&'j RawValue, Field)>>,
}

#[derive(Deserialize)]
struct Text<'j>(#[serde(borrow)] Cow<'j, str>);

/// A string's content, or any other value as it is written.
fn content(value: &RawValue) -> Cow<'_, str> {
    match value.get().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if !inner.contains('\\') => inner.into(),
        Some(_) => serde_json::from_str::<Text>(value.get()).map_or(value.get().into(), |text| text.0),
        None => value.get().into(),
    }
}

/// Each item of an array, or else the value itself.
fn for_each_item<'j>(value: &'j RawValue, mut take: impl FnMut(&'j RawValue)) {
    if value.get().starts_with('[') {
        // The text has been parsed once already.
        let _ = value.deserialize_seq(Items(take));
    } else {
        take(value);
    }
}

struct Items<F>(F);

impl<'j, F: FnMut(&'j RawValue)> Visitor<'j> for Items<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'j>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            (self.0)(item);
        }
        Ok(())
    }
}

/// One object can hold millions of bad records, and only so many are told.
fn note(problems: &mut Vec<Problem>, outcome: Result<(), Problem>) {
    if let Err(problem) = outcome
        && problems.len() < MAX_PROBLEMS
    {
        problems.push(problem);
    }
}

impl<'o> JsonRecords<'o> {
    pub fn new(options: &'o LogOptions) -> Self {
        Self {
            options,
            rows: RowReader::new(options),
            shapes: Shapes::default(),
            line_record: Record::default(),
            key: Vec::new(),
            text: Vec::new(),
        }
    }

    /// Reads the object at the start of `json`. Returns its length, and what was wrong with records in it.
    pub fn read(&mut self, json: &[u8], output: &mut Output) -> serde_json::Result<(usize, Vec<Problem>)> {
        let mut problems = Vec::new();
        let length = self.read_at_depth(json, 0, output, &mut problems)?;
        Ok((length, problems))
    }

    fn read_at_depth(
        &mut self,
        json: &[u8],
        depth: u8,
        output: &mut Output,
        problems: &mut Vec<Problem>,
    ) -> serde_json::Result<usize> {
        let mut found = Found::default();
        if let Some((length, layout)) = self.shapes.read(json, &mut found.cells) {
            note(problems, self.rows.read(&Row { text: json, cells: &found.cells, layout }, output));
            return Ok(length);
        }
        (found.cells, found.leaves) = (Cells::default(), self.shapes.wants_more().then(Vec::new));
        self.key.clear();
        self.text.clear();
        let mut parser = serde_json::Deserializer::from_slice(json);
        parser.deserialize_map(Members { records: self, found: &mut found, depth })?;
        let length = parser.into_iter::<()>().byte_offset();

        let layout = &mut found.layout;
        if layout.has(Field::EventType) && (found.has_flow_id || !layout.has_addresses()) {
            layout.mark_suricata();
        }
        if layout.has_any(&[Field::SrcIp, Field::DstIp, Field::PacketSrcIp, Field::LogStatus])
            || (layout.has(Field::EventType) && layout.has(Field::Logged))
        {
            if let Some(leaves) = found.leaves {
                let place = |(value, field): (&RawValue, Field)| {
                    let start = value.get().as_ptr().addr() - json.as_ptr().addr();
                    (start..start + value.get().len(), field)
                };
                self.shapes.learn(&json[..length], &leaves.into_iter().map(place).collect::<Vec<Leaf>>(), *layout);
            }
            note(problems, self.rows.read(&Row { text: &self.text, cells: &found.cells, layout: *layout }, output));
        } else if found.is_envelope || !found.messages.is_empty() {
            output.tally.other += u64::from(found.is_envelope);
            for tuples in found.azure_tuples {
                for_each_item(tuples, |tuple| {
                    note(problems, azure::flow(content(tuple).as_bytes()).map(|flow| output.records.flows.push(flow)));
                });
            }
            for message in found.messages {
                self.read_message(content(message).trim().as_bytes(), depth, output, problems);
            }
        } else {
            note(problems, Err(Problem::new("a JSON object without the addresses of a flow")));
        }
        Ok(length)
    }

    fn read_message(&mut self, message: &[u8], depth: u8, output: &mut Output, problems: &mut Vec<Problem>) {
        let outcome = if message.starts_with(b"{") && depth == 0 {
            self.read_at_depth(message, 1, output, problems).map(drop).map_err(Problem::new)
        } else if let Some(format) = lines::recognise(message) {
            format.read(message, &mut self.line_record, &mut self.rows, output)
        } else {
            Err(Problem::invalid(
                message,
                "JSON, or a flow record in a format that needs no header, such as AWS's default",
            ))
        };
        note(problems, outcome);
    }

    /// Takes the member whose name has just been added to `self.key`.
    fn member<'j>(&mut self, value: &'j RawValue, found: &mut Found<'j>, depth: u8) {
        let nested = value.get().starts_with(['{', '[']);
        let mut field = Field::Ignored;
        match &self.key[..] {
            b"flowid" => found.has_flow_id = true,
            b"message" | b"log" => found.messages.push(value),
            b"flowtuples" => found.azure_tuples.push(value),
            key if nested && let Some(nesting) = nesting(key) => {
                found.is_envelope |= nesting == Nesting::Envelope;
                if nesting != Nesting::Prefix {
                    self.key.clear();
                }
                return self.descend(value, found, depth);
            }
            key => {
                field = found.layout.add_key(key, &self.options.columns);
                if field != Field::Ignored {
                    found.cells.append(field, content(value).as_bytes(), &mut self.text);
                }
            }
        }
        found.leaves.take_if(|leaves| leaves.len() >= MAX_LEAVES);
        if let Some(leaves) = &mut found.leaves {
            leaves.push((value, field));
        }
    }

    fn descend<'j>(&mut self, value: &'j RawValue, found: &mut Found<'j>, depth: u8) {
        for_each_item(value, |item| {
            if depth < MAX_DEPTH && item.get().starts_with('{') {
                // The text has been parsed once already, so it is known to be an object.
                let _ = item.deserialize_map(Members { records: self, found, depth: depth + 1 });
            }
        });
    }
}

struct Members<'a, 'o, 'j> {
    records: &'a mut JsonRecords<'o>,
    found: &'a mut Found<'j>,
    depth: u8,
}

impl<'j> Visitor<'j> for Members<'_, '_, 'j> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'j>>(self, mut members: A) -> Result<(), A::Error> {
        let prefix = self.records.key.len();
        while let Some((name, value)) = members.next_entry::<Text, &RawValue>()? {
            append_key(name.0.as_bytes(), &mut self.records.key);
            self.records.member(value, self.found, self.depth);
            self.records.key.truncate(prefix);
        }
        Ok(())
    }
}
