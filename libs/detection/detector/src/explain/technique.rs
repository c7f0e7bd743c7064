//! Maps a behaviour, on the service where it was seen, to an ATT&CK technique.

use spoor_findings::Behaviour;
use spoor_model::features::EdgeFeature as F;

use crate::port::family;

pub(super) fn of(behaviour: Behaviour, edge: &[f32], port: u16) -> &'static str {
    let inside = edge[F::ToOutside as usize] == 0.0;
    let popular = edge[F::ServiceHasBaseline as usize] > 0.0;
    match (behaviour, family(port)) {
        (Behaviour::DnsTunnel, _) | (Behaviour::Beacon, F::Dns) => "T1071.004",
        (Behaviour::Beacon, _) if inside => "T1090.001",
        (Behaviour::Beacon, F::Web) if popular => "T1102",
        (Behaviour::Beacon | Behaviour::LongLivedChannel, F::Web | F::OtherWeb) => "T1071.001",
        (Behaviour::Beacon | Behaviour::LongLivedChannel, _) => "T1571",
        (Behaviour::PeerToPeer, _) => "T1090",
        (Behaviour::ServerCallback, _) => "T1190",
        (Behaviour::Scan, _) => "T1046",
        (Behaviour::PasswordGuessing, _) => "T1110",
        (Behaviour::TicketAbuse, _) => "T1558",
        (Behaviour::LateralMovement, F::RemoteDesktop) => "T1021.001",
        (Behaviour::LateralMovement, F::Smb) => "T1021.002",
        (Behaviour::LateralMovement, F::Rpc | F::Dynamic) => "T1021.003",
        (Behaviour::LateralMovement, F::Shell) => "T1021.004",
        (Behaviour::LateralMovement, F::WinRm) => "T1021.006",
        (Behaviour::LateralMovement, _) => "T1021",
        (Behaviour::Staging, _) => "T1074.002",
        (Behaviour::BulkExfiltration | Behaviour::SlowExfiltration, F::Web) if popular => "T1567",
        (Behaviour::BulkExfiltration, _) => "T1048",
        (Behaviour::SlowExfiltration, _) => "T1030",
        (Behaviour::OutboundAbuse, F::Mail) => "T1496",
        (Behaviour::OutboundAbuse, _) => "T1498",
    }
}
