//! Prints each alert as a line of JSON.

use std::io::{self, ErrorKind, Write};

use spoor_correlator::STDOUT;
use spoor_delivery::{Cause, Failure};
use spoor_settings::Format;

use super::delivery_worker::{DeliveryWorker, body_of};
use crate::tenant::Tenant;

/// Finishes a line that a full disk has cut short, so that no two alerts run into each other.
struct LinePrinter {
    output: Box<dyn Write + Send>,
    /// Of the alert whose line has been begun.
    id: Option<String>,
    rest: Vec<u8>,
}

pub(crate) fn print_alerts(tenant: &Tenant, output: Box<dyn Write + Send>) -> anyhow::Result<()> {
    let mut printer = LinePrinter { output, id: None, rest: Vec::new() };
    DeliveryWorker::new(tenant, STDOUT).run(&mut |row| {
        let line = spoor_delivery::render(&body_of(row)?, Format::Json) + "\n";
        let printed = tenant.outputs.watch_write(STDOUT, || printer.print(&row.id, &line));
        printed.map_err(|error| Failure::new(Cause::Destination, error))
    })
}

impl LinePrinter {
    fn print(&mut self, id: &str, line: &str) -> io::Result<()> {
        if self.id.as_deref() != Some(id) {
            self.id = Some(id.to_owned());
            self.rest.extend(line.as_bytes());
        }
        while !self.rest.is_empty() {
            let written = self.output.write(&self.rest)?;
            if written == 0 {
                return Err(ErrorKind::WriteZero.into());
            }
            self.rest.drain(..written);
        }
        self.output.flush()?;
        self.id = None;
        Ok(())
    }
}
