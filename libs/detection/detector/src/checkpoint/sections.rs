//! Stores a state as its list of sections, and decides what becomes of a section from another release.

use std::io::{self, Read, Write};

use super::{
    chunk::{Chunk, Header, SectionWriter},
    error::CheckpointError,
    file::{ChunkWriter, read_chunks},
};

/// What one section holds.
pub(crate) trait Stored {
    fn write(&self, section: &mut SectionWriter) -> Result<(), CheckpointError>;

    /// Starts from the default, and gets the chunks in the order of writing. It passes over a part that it does not
    /// know. Those of an older version of a durable section come here too: `chunk.header.version` says when to migrate.
    fn read(&mut self, chunk: Chunk) -> Result<(), CheckpointError>;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// It took days to learn, or an analyst gave it. An older version is migrated, and a newer one refused.
    Durable,
    /// Traffic soon brings it back, so any other version is dropped.
    Rebuildable,
}

pub(crate) struct Section<State> {
    pub name: &'static str,
    pub version: u32,
    pub durability: Durability,
    pub content: fn(&State) -> &dyn Stored,
    pub content_mut: fn(&mut State) -> &mut dyn Stored,
}

pub(crate) fn write<State>(state: &State, sections: &[Section<State>], target: &mut dyn Write) -> io::Result<()> {
    let mut file = ChunkWriter::new(target)?;
    let mut sink = |chunk: Chunk| file.write(chunk).map_err(CheckpointError::Io);
    for section in sections {
        let durable = section.durability == Durability::Durable;
        let header =
            Header { section: section.name.to_owned(), version: section.version, durable, ..Header::default() };
        match (section.content)(state).write(&mut SectionWriter { header, sink: &mut sink }) {
            Ok(()) => {}
            Err(CheckpointError::Io(error)) => return Err(error),
            Err(other) => return Err(io::Error::other(other)),
        }
    }
    file.finish()
}

pub(crate) fn read<State: Default>(
    sections: &[Section<State>],
    source: &mut dyn Read,
) -> Result<State, CheckpointError> {
    let mut state = State::default();
    read_chunks(source, &mut |chunk| {
        let stored = chunk.header;
        let can_read = |section: &&Section<State>| match section.durability {
            Durability::Durable => stored.version <= section.version,
            Durability::Rebuildable => stored.version == section.version,
        };
        match sections.iter().find(|section| section.name == stored.section).filter(can_read) {
            Some(section) => (section.content_mut)(&mut state).read(chunk),
            None if stored.durable => {
                Err(CheckpointError::Section { section: stored.section.clone(), version: stored.version })
            }
            None => Ok(()),
        }
    })?;
    Ok(state)
}

#[cfg(test)]
mod tests {
    use super::{Durability::*, *};
    use crate::checkpoint::columns::{Columns, columns};

    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    struct Before {
        sent: f32,
        gone: u16,
        seen: Option<i64>,
    }
    columns!(Before { sent, gone, seen });

    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    struct After {
        seen: Option<i64>,
        resets: u32,
        sent: f32,
    }
    columns!(After { seen, resets, sent });

    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    struct Retyped {
        sent: u32,
    }
    columns!(Retyped { sent });

    #[derive(Debug, Default, PartialEq)]
    struct Table<Row> {
        rows: Vec<Row>,
        stored_version: u32,
    }

    impl<Row: Columns> Stored for Table<Row> {
        fn write(&self, section: &mut SectionWriter) -> Result<(), CheckpointError> {
            section.document("unknown", &"passed over")?;
            section.table("rows", self.rows.iter().map(|row| ((), row)))
        }

        fn read(&mut self, chunk: Chunk) -> Result<(), CheckpointError> {
            self.stored_version = chunk.header.version;
            if chunk.part() == "rows" { chunk.for_each_row(|(), row| self.rows.push(row)) } else { Ok(()) }
        }
    }

    fn layout<Row: Columns + 'static>(
        name: &'static str,
        version: u32,
        durability: Durability,
    ) -> [Section<Table<Row>>; 1] {
        [Section { name, version, durability, content: |table| table, content_mut: |table| table }]
    }

    fn table(rows: u16) -> Table<Before> {
        let row = |number: u16| Before { sent: number.into(), gone: 7, seen: (number > 0).then_some(-5) };
        Table { rows: (0..rows).map(row).collect(), stored_version: 2 }
    }

    fn stored(rows: u16, durability: Durability) -> Vec<u8> {
        let mut bytes = Vec::new();
        write(&table(rows), &layout("edges", 2, durability), &mut bytes).unwrap();
        bytes
    }

    #[test]
    fn columns_are_matched_by_name_in_every_chunk() {
        let bytes = stored(u16::MAX, Durable);
        assert_eq!(read(&layout("edges", 2, Durable), &mut &bytes[..]).unwrap(), table(u16::MAX));
        let after: Table<After> = read(&layout("edges", 2, Durable), &mut &bytes[..]).unwrap();
        let expected = table(u16::MAX).rows.into_iter().map(|row| After { seen: row.seen, resets: 0, sent: row.sent });
        assert!(after.rows.into_iter().eq(expected));
        let error = read(&layout::<Retyped>("edges", 2, Durable), &mut &bytes[..]).unwrap_err();
        assert!(error.to_string().contains("the column sent has another type"), "{error}");
    }

    #[test]
    fn a_durable_section_is_migrated_or_refused_and_a_rebuildable_one_is_dropped() {
        // The reader's name and version for it, and the version that it is then given, with 0 for nothing.
        let cases = [
            (Durable, "edges", 3, Some(2)),
            (Durable, "edges", 1, None),
            (Durable, "other", 2, None),
            (Rebuildable, "edges", 2, Some(2)),
            (Rebuildable, "edges", 3, Some(0)),
            (Rebuildable, "edges", 1, Some(0)),
            (Rebuildable, "other", 2, Some(0)),
        ];
        for (durability, name, version, expected) in cases {
            let outcome = read(&layout::<Before>(name, version, durability), &mut &stored(3, durability)[..]);
            assert_eq!(outcome.as_ref().ok().map(|table| table.stored_version), expected, "{name} {version}");
            assert!(matches!(outcome, Ok(_) | Err(CheckpointError::Section { version: 2, .. })));
        }
    }

    #[test]
    fn any_cut_flipped_or_added_byte_is_noticed() {
        let (bytes, sections) = (stored(20, Durable), layout::<Before>("edges", 2, Durable));
        for index in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[index] ^= 0x40;
            assert!(read(&sections, &mut &flipped[..]).is_err() && read(&sections, &mut &bytes[..index]).is_err());
        }
        assert!(matches!(read(&sections, &mut bytes.chain(&[0][..])), Err(CheckpointError::Damaged)));
    }

    #[test]
    fn a_full_disk_is_the_error_that_is_reported() {
        let error = write(&table(u16::MAX), &layout("edges", 2, Durable), &mut &mut vec![0; 600_000][..]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::WriteZero);
    }
}
