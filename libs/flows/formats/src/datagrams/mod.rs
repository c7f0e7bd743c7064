//! NetFlow v5 and v9, IPFIX and sFlow v5.
//!
//! A [`Decoder`] holds what each exporter has said about its records, and how healthy it is.

mod budget;
mod clock;
mod decoder;
mod domain;
mod encode;
mod exporter;
mod firewall;
mod framing;
mod health;
mod layout;
mod netflow5;
mod options;
pub(crate) mod packet;
mod record;
mod saved;
mod sensor;
mod sequence;
mod sets;
mod sflow;
mod template;
mod wire;

pub(crate) use self::sensor::{sampling_rate, sensor_id};
pub use self::{
    clock::Skew,
    decoder::{Decoder, MAX_EXPORTERS},
    encode::IpfixEncoder,
    framing::{Protocol, datagram_length},
    health::{ExporterHealth, Totals},
    options::{Arrival, DecoderOptions},
    saved::SavedDomain,
};
