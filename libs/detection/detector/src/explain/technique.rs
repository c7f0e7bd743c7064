//! Maps a behaviour, on the edge where it was seen, to an ATT&CK technique.

use spoor_findings::Behaviour;
use spoor_model::is_of_kind;

pub(super) fn of(behaviour: Behaviour, edge: &[f32]) -> &'static str {
    let facts = behaviour.facts();
    let special = facts.special_techniques.iter().find(|(kind, _)| is_of_kind(edge, *kind));
    special.map_or(facts.technique, |(_, technique)| technique)
}
