//! An exporter of bidirectional IPFIX.

use std::{
    net::{SocketAddr, UdpSocket},
    thread::sleep,
    time::{Duration, Instant},
};

use spoor_formats::datagrams::IpfixEncoder;
use spoor_records::{Flow, Time};

use crate::traffic::ending_at;

pub struct Sender {
    socket: UdpSocket,
    collector: SocketAddr,
    encoder: IpfixEncoder,
    pub sent: u64,
    /// The latest end of a flow.
    pub event_time: Time,
}

impl Sender {
    pub fn new(collector: SocketAddr) -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        Self { socket, collector, encoder: IpfixEncoder::default(), sent: 0, event_time: Time(0) }
    }

    pub fn push(&mut self, flow: &Flow) {
        let full = self.encoder.push(flow);
        self.transmit(full);
        (self.sent, self.event_time) = (self.sent + 1, self.event_time.max(flow.end()));
    }

    pub fn flush(&mut self) {
        let rest = self.encoder.finish();
        self.transmit(rest);
    }

    fn transmit(&self, datagram: Option<Vec<u8>>) {
        datagram.into_iter().for_each(|datagram| _ = self.socket.send_to(&datagram, self.collector).unwrap());
    }

    /// Sends at an even rate, with event time running on at the pace of the clock. Calls `meanwhile` each millisecond
    /// or so. Returns the time that it took.
    pub fn stream(
        &mut self,
        mut flows: impl Iterator<Item = Flow>,
        rate: u64,
        seconds: u64,
        mut meanwhile: impl FnMut(&mut Self),
    ) -> Duration {
        let (start, first, mut done) = (Instant::now(), self.event_time, 0);
        while done < rate * seconds {
            let micros = start.elapsed().as_micros() as u64;
            let due = (micros * rate / 1_000_000).min(rate * seconds);
            self.event_time = Time(first.0 + micros as i64);
            for flow in flows.by_ref().take((due - done) as usize) {
                self.push(&ending_at(flow, self.event_time));
            }
            done = due;
            meanwhile(self);
            sleep(Duration::from_millis(1));
        }
        self.flush();
        start.elapsed()
    }
}
