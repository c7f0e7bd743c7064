//! Live inputs. They all fill one [`Queue`], which the service empties into JetStream and the forwarder onto disk.

mod collector;
mod health;
#[cfg(feature = "kafka")]
pub mod kafka;
mod queue;
mod ticks;
mod udp;
mod wall_clock;

pub use self::{
    collector::Collector,
    health::{Health, KafkaHealth, SILENCE_SECONDS, SocketHealth},
    queue::{Entry, Payload, Queue, Receipt},
    ticks::QUIET,
    udp::{UdpOptions, bind, listen_address},
    wall_clock::now,
};
