//! The model's inputs. The graph service computes them; addresses and ephemeral ports are never among them.
//!
//! Counts, sizes and times enter as scaled logarithms. An "excess" is the logarithm of a ratio to what is usual.

use spoor_findings::Behaviour;

/// Harmless, then each [`Behaviour`].
pub const CLASSES: usize = 1 + Behaviour::ALL.len();

/// Features that are explained together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aspect {
    /// Circumstances that are no evidence by themselves.
    Context,
    Port,
    Novelty,
    Prevalence,
    Rhythm,
    Rate,
    Failures,
    Sizes,
    Volume,
    Duration,
    Hop,
    FanOut,
}

macro_rules! features {
    ($(#[$doc:meta])* $name:ident { $($aspect:ident: $($feature:ident),+;)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($($feature),+),+ }

        impl $name {
            pub const NAMES: &[&str] = &[$($(stringify!($feature)),+),+];
            pub const ASPECTS: &[Aspect] = &[$($({ let _ = Self::$feature; Aspect::$aspect }),+),+];
            pub const COUNT: usize = Self::NAMES.len();
        }
    };
}

features! {
    /// What an internal host is doing, and what it usually does.
    HostFeature {
        Context: TenantAge, TenantSize, TenantBusy, Age, ActiveHours, DaysActive, Clients, AdminClients, OutsideVisits,
            InsideServers, OutsideServers, RareServers, RareShare, RareRhythms, UsualNewOutside, UsualNewInside,
            UsualNewRare, Edges;
        Rate: OpenedStep, OpenedHour, OpenedExcess, KerberosHour, KerberosExcess, ServedHour;
        FanOut: NewOutsideStep, NewOutsideHour, NewOutsideExcess, NewInsideStep, NewInsideHour, NewInsideDay,
            NewInsideExcess, NewOddPortHour, NewOddPortExcess, NewMailHour, NewMailExcess, NewRareDay, NewRareExcess;
        Failures: FailedOutsideHour, FailedOutsideExcess, FailedInsideHour, FailedInsideDay, FailedInsideExcess;
        Volume: UploadHour, UploadDay, UploadExcess, UsualUpload, PushDay, PushExcess, UsualPush;
        Hop: ReachedSurprise, PathWeight, PathHops, PathDepth, PathSources;
    }
}

features! {
    /// One edge as seen from one of its ends, with the node at its other end.
    EdgeFeature {
        Context: ToOutside, ToInside, FromInside, TenantAgeAtBirth, ClientHoursAtBirth, ClientAgeAtBirth,
            RepliesKnown, DurationKnown, HasBaseline, ServiceHasBaseline, OthersSent, OthersSentSpread, ActiveNow, PeerIsClient, PeerServers;
        Port: Web, OtherWeb, Dns, Housekeeping, Mail, Smb, RemoteDesktop, WinRm, Rpc, Shell, Kerberos, Directory,
            Database, KnownApplication, Dynamic, Unassigned, Udp, NoPorts;
        Novelty: Age, DaysActive, PeerAgeAtBirth, BornInBurst, BornAfterKerberos, BornAfterVisitor, PairIsOlder;
        Prevalence: ServiceClients, PeerClients, PeerShare, PeerNewClients, PeerEarlyClients, SubnetPeers, SubnetPairs,
            PortClients;
        Rhythm: Gaps, Period, Jitter, OnBeat, ExactBeat, Bursty, ActiveSteps, RecentHour, RecentSteps, Solitude;
        Rate: Connections, OpenedStep, OpenedHour, OpenedDay, OpenedExcess, OpenedDayExcess, OpenedVersusOthers,
            OpenedDayVersusOthers;
        Failures: Unanswered;
        Sizes: SentSize, SentSpread, ReceivedSize, ReceivedSpread, SentVersusReceived, SizeVersusOthers, SizeExcess;
        Volume: SentStep, SentHour, SentDay, ReceivedDay, SentExcess, SentDayExcess, SentVersusOthers, SentVersusHost,
            ReceivedDayExcess;
        Duration: MeanDuration, LongestDuration, Continued;
        Hop: IsHop, HopSurprise, HopAge, HopSourceHabit, HopNewSubnets, HopSourceReached, HopPathWeight, HopPathHops,
            HopPathDepth, HopPathSources, PeerAdminClients;
        FanOut: PeerNewInsideHour, PeerNewInsideDay, PeerFailedInsideDay, PeerNewInsideExcess;
    }
}
