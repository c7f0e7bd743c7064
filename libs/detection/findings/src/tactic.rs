//! Stages as other products write them.

use crate::Stage;

const IDS: [(Stage, &str); 14] = [
    (Stage::Reconnaissance, "TA0043"),
    (Stage::ResourceDevelopment, "TA0042"),
    (Stage::InitialAccess, "TA0001"),
    (Stage::Execution, "TA0002"),
    (Stage::Persistence, "TA0003"),
    (Stage::PrivilegeEscalation, "TA0004"),
    (Stage::DefenseEvasion, "TA0005"),
    (Stage::CredentialAccess, "TA0006"),
    (Stage::Discovery, "TA0007"),
    (Stage::LateralMovement, "TA0008"),
    (Stage::Collection, "TA0009"),
    (Stage::Exfiltration, "TA0010"),
    (Stage::CommandAndControl, "TA0011"),
    (Stage::Impact, "TA0040"),
];

impl Stage {
    /// The tactic's id in ATT&CK.
    pub fn tactic_id(self) -> &'static str {
        IDS.iter().find(|(stage, _)| *stage == self).map_or("", |(_, id)| id)
    }

    /// From `TA0008`, `lateral-movement`, `Lateral Movement` or `LateralMovement`.
    pub fn from_tactic(text: &str) -> Option<Self> {
        let bare = |text: &str| text.replace([' ', '-', '_'], "").to_lowercase();
        let text = bare(text);
        IDS.iter().find(|(stage, id)| text == bare(id) || text == bare(stage.name())).map(|(stage, _)| *stage)
    }
}
