//! What is counted of each internal host, to be compared with its own earlier days.

use super::meter::Meter;
use crate::checkpoint::{Column, Columns};

/// Declares the habits together with their names, under which a checkpoint stores their meters.
macro_rules! habits {
    ($($(#[$doc:meta])* $habit:ident,)+) => {
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Habit { $($(#[$doc])* $habit),+ }

        impl Habit {
            pub const ALL: &[Self] = &[$(Self::$habit),+];
        }
    };
}

habits! {
    Opened,
    Served,
    OutsideVisits,
    Kerberos,
    NewOutside,
    NewInside,
    /// New external edges that are neither web nor name service nor time.
    NewOddPort,
    NewMail,
    /// New edges to a peer that nobody else uses.
    NewRare,
    FailedOutside,
    FailedInside,
    /// Bytes sent to the outside.
    Upload,
    /// Bytes sent to internal servers.
    Push,
}

impl Habit {
    /// It counts bytes, where the others count connections.
    pub fn is_volume(self) -> bool {
        matches!(self, Self::Upload | Self::Push)
    }
}

/// One meter for each habit.
#[derive(Clone, Copy)]
pub(super) struct Meters(pub [Meter; Habit::ALL.len()]);

impl Default for Meters {
    fn default() -> Self {
        Self([Meter::default(); Habit::ALL.len()])
    }
}

impl Columns for Meters {
    const WIDTH: usize = Habit::ALL.len() * Meter::WIDTH;

    fn describe(name: &str, columns: &mut Vec<Column>) {
        for habit in Habit::ALL {
            Meter::describe(&format!("{name}.{habit:?}"), columns);
        }
    }

    fn write(&self, row: &mut [u8]) {
        self.0.write(row);
    }

    fn read(row: &[u8]) -> Self {
        Self(Columns::read(row))
    }
}
