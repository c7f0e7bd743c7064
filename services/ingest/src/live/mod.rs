//! Live inputs. They all fill one [`Queue`], which the service empties into JetStream and the forwarder onto disk.

mod collector;
mod expiry;
mod health;
#[cfg(feature = "kafka")]
pub mod kafka;
mod queue;
mod sources;
mod sources_file;
mod ticks;
mod udp;

pub use spoor_process::clock::now;

pub use self::{
    collector::Collector,
    health::{Health, KafkaHealth, SocketHealth, is_receiving},
    queue::{Entry, Payload, Queue, Receipt},
    sources::{Kind as SourceKind, SILENCE_SECONDS},
    sources_file::SourcesFile,
    ticks::QUIET,
    udp::{UdpOptions, bind, listen_address},
};
