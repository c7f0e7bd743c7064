//! Chunks as bytes.
//!
//! A checkpoint is `SPOORCKP`, a format number, and frames. A frame is the lengths of its header and its body, the
//! header as JSON, the body, and the CRC-32 of all frames so far. A frame with no header ends the checkpoint. Numbers
//! are 32 bits wide and little-endian.

use std::io::{self, Read, Write};

use crc32fast::Hasher;

use super::{
    chunk::{Chunk, Sink},
    error::CheckpointError,
    format_1,
};

const MAGIC: &[u8; 8] = b"SPOORCKP";
/// The version of this framing. What the frames hold has versions of its own.
const FORMAT: u32 = 2;

pub struct ChunkWriter<'a> {
    target: &'a mut dyn Write,
    checksum: Hasher,
}

impl<'a> ChunkWriter<'a> {
    pub fn new(target: &'a mut dyn Write) -> io::Result<Self> {
        target.write_all(&[MAGIC.as_slice(), &FORMAT.to_le_bytes()].concat())?;
        Ok(Self { target, checksum: Hasher::new() })
    }

    pub fn write(&mut self, chunk: Chunk) -> io::Result<()> {
        self.write_frame(&serde_json::to_vec(chunk.header)?, chunk.body)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.write_frame(&[], &[])
    }

    fn write_frame(&mut self, header: &[u8], body: &[u8]) -> io::Result<()> {
        let length = |bytes: &[u8]| u32::try_from(bytes.len()).map(u32::to_le_bytes).map_err(io::Error::other);
        let head = [&length(header)?, &length(body)?, header].concat();
        for bytes in [&head, body] {
            self.checksum.update(bytes);
            self.target.write_all(bytes)?;
        }
        self.target.write_all(&self.checksum.clone().finalize().to_le_bytes())
    }
}

/// Gives `sink` the chunks of a checkpoint of any format, each after its checksum has been verified.
pub fn read_chunks(
    source: &mut dyn Read,
    sink: &mut dyn FnMut(Chunk) -> Result<(), CheckpointError>,
) -> Result<(), CheckpointError> {
    if read_array(source)? != *MAGIC {
        return Err(CheckpointError::Foreign);
    }
    match u32::from_le_bytes(read_array(source)?) {
        1 => format_1::convert(source, sink),
        FORMAT => read_frames(source, sink),
        other => Err(CheckpointError::Format(other)),
    }
}

fn read_frames(source: &mut dyn Read, sink: &mut Sink) -> Result<(), CheckpointError> {
    let mut checksum = Hasher::new();
    let mut frame = Vec::new();
    loop {
        let lengths = [read_array(source)?, read_array(source)?];
        let [header_length, body_length] = lengths.map(|bytes| u64::from(u32::from_le_bytes(bytes)));
        frame.clear();
        // It grows with what is really there, so that a damaged length cannot claim gigabytes.
        source.take(header_length + body_length).read_to_end(&mut frame)?;
        checksum.update(lengths.as_flattened());
        checksum.update(&frame);
        if read_array(source)? != checksum.clone().finalize().to_le_bytes() {
            return Err(CheckpointError::Damaged);
        }
        let (header, body) = frame.split_at_checked(header_length as usize).ok_or(CheckpointError::Damaged)?;
        if header.is_empty() {
            let ends_here = source.read(&mut [0])? == 0;
            return if ends_here { Ok(()) } else { Err(CheckpointError::Damaged) };
        }
        let header = serde_json::from_slice(header).map_err(|_| CheckpointError::Damaged)?;
        sink(Chunk { header: &header, body })?;
    }
}

fn read_array<const LENGTH: usize>(source: &mut dyn Read) -> io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    source.read_exact(&mut bytes)?;
    Ok(bytes)
}
