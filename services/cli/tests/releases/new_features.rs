//! A release that adds a feature in the middle of the vectors, a counter to each edge and a behaviour.
//!
//! This build plays that release. What it opens is the sample with those things taken out of the checkpoint, the
//! verdicts and the weights, which is what the release before it would have stored.

use std::{fs, io::Write};

use ciborium::Value;
use spoor_alerts::Alert;
use spoor_detector::{
    DetectorState,
    checkpoint::{Chunk, ChunkWriter, Header, read_chunks},
};
use spoor_findings::{
    Behaviour, Phase, RaisedBy, format_1,
    question::{Answer, Question},
};
use spoor_graph::store;
use spoor_model::{
    Model, ParameterFile, Parameters,
    features::{EdgeFeature, HostFeature},
};
use spoor_records::Host;

use crate::sample::{DISMISSED_PORT, State, assert_recorded_decisions, assert_same_alerts, parse_alerts, sample};

/// What the later release adds, and how the earlier one's files are made of the sample.
#[derive(Clone, Copy)]
struct Additions {
    edge_feature: EdgeFeature,
    edge_column: &'static str,
    host_feature: Option<HostFeature>,
    behaviour: Option<Behaviour>,
    /// If not, they stay in their places as zeros, where nothing can shift.
    are_absent: bool,
}

impl Additions {
    fn names(self) -> Vec<String> {
        let mut names = vec![self.edge_feature.name().to_owned(), self.edge_column.to_owned()];
        names.extend(self.host_feature.map(|feature| feature.name().to_owned()));
        names.extend(self.behaviour.map(spoor_text::name_of));
        names
    }
}

struct Bytes(Vec<u8>);

impl store::State for Bytes {
    fn store(&self, target: &mut dyn Write) -> std::io::Result<()> {
        target.write_all(&self.0)
    }
}

/// The checkpoint is made to name the weights with this digest. Returns how many parts it changed.
fn rewrite_checkpoint(state: &State, additions: Additions, digest: &str) -> usize {
    let (mut rewritten, mut changed) = (Vec::new(), 0);
    let mut writer = ChunkWriter::new(&mut rewritten).unwrap();
    let mut rewrite = |chunk: Chunk| {
        let (header, body) = if chunk.header.columns.is_empty() {
            rewrite_document(chunk, additions, digest)
        } else {
            rewrite_table(chunk, additions)
        };
        changed += usize::from(body != chunk.body);
        Ok(writer.write(Chunk { header: &header, body: &body })?)
    };
    let ((), bookmark) = state.read_checkpoint(|source| read_chunks(source, &mut rewrite));
    writer.finish().unwrap();
    state.save_checkpoint(&Bytes(rewritten), &bookmark);
    changed
}

fn rewrite_table(chunk: Chunk, additions: Additions) -> (Header, Vec<u8>) {
    let added = additions.names();
    let mut body = Vec::new();
    let mut rest = chunk.body;
    while !rest.is_empty() {
        for column in &chunk.header.columns {
            let cell = rest.split_off(..column.column_type.width()).unwrap();
            if !added.contains(&column.name) {
                body.extend(cell);
            } else if !additions.are_absent {
                body.resize(body.len() + cell.len(), 0);
            }
        }
    }
    let mut header = chunk.header.clone();
    header.columns.retain(|column| !additions.are_absent || !added.contains(&column.name));
    (header, body)
}

fn rewrite_document(chunk: Chunk, additions: Additions, digest: &str) -> (Header, Vec<u8>) {
    let mut document = chunk.document().unwrap();
    rewrite_vectors(&mut document, additions);
    if let Some(behaviour) = additions.behaviour.filter(|_| chunk.header.section == "embeddings") {
        rewrite_suspicions(&chunk.header.part, &mut document, behaviour, additions.are_absent);
    }
    for (key, value) in document.as_map_mut().into_iter().flatten() {
        if key.as_text() == Some("model_digest") {
            *value = digest.into();
        }
    }
    let mut body = Vec::new();
    ciborium::into_writer(&document, &mut body).unwrap();
    (chunk.header.clone(), body)
}

/// Each cached host has a suspicion of itself, and then of each behaviour that the part `behaviours` lists.
fn rewrite_suspicions(part: &str, document: &mut Value, behaviour: Behaviour, is_absent: bool) {
    let name = spoor_text::name_of(behaviour);
    let place = 1 + format_1::BEHAVIOURS.iter().position(|stored| *stored == name).unwrap();
    if part == "behaviours" && is_absent {
        document.as_array_mut().unwrap().retain(|stored| stored.as_text() != Some(&name));
    } else if part == "hosts" {
        for host in document.as_array_mut().unwrap() {
            let fields = host.as_array_mut().unwrap()[1].as_map_mut().unwrap();
            let (_, suspicions) = fields.iter_mut().find(|(key, _)| key.as_text() == Some("suspicion")).unwrap();
            let suspicions = suspicions.as_array_mut().unwrap();
            if is_absent {
                suspicions.remove(place);
            } else {
                suspicions[place] = Value::Float(0.0);
            }
        }
    }
}

fn rewrite_vectors(value: &mut Value, additions: Additions) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite_vectors(item, additions)),
        Value::Map(fields) => match &mut fields[..] {
            [(key, Value::Array(features)), (_, Value::Array(rows))] if key.as_text() == Some("features") => {
                let added = additions.names();
                let Some(place) =
                    features.iter().position(|name| added.iter().any(|added| name.as_text() == Some(added)))
                else {
                    return;
                };
                for row in rows.iter_mut().map(|row| row.as_array_mut().unwrap()) {
                    if additions.are_absent {
                        row.remove(place);
                    } else {
                        row[place] = Value::Float(0.0);
                    }
                }
                if additions.are_absent {
                    features.remove(place);
                }
            }
            fields => fields.iter_mut().for_each(|(_, field)| rewrite_vectors(field, additions)),
        },
        _ => {}
    }
}

/// Removes or overwrites one row of a parameter, or one column.
fn rewrite_parameter(
    parameters: &mut Parameters,
    name: &str,
    place: (Option<usize>, Option<usize>),
    with: Option<f32>,
) {
    let parameter = parameters.get_mut(name).unwrap();
    let (row, column) = place;
    let mut values = Vec::new();
    for (index, &value) in parameter.values.iter().enumerate() {
        let is_chosen = row == Some(index / parameter.columns) || column == Some(index % parameter.columns);
        values.extend(if is_chosen { with } else { Some(value) });
    }
    parameter.values = values;
    parameter.columns -= usize::from(column.is_some() && with.is_none());
}

fn rewrite_weights(additions: Additions) -> Vec<u8> {
    let model = Model::from_bytes(&fs::read(sample("weights.safetensors")).unwrap()).unwrap();
    let mut parameters = model.parameters().clone();
    let (row, column) = (|row| (Some(row), None), |column| (None, Some(column)));
    // Each parameter, the place in it, and the value there that has no effect.
    let mut changes = vec![("first.edge_input.weight", row(additions.edge_feature as usize), 0.0)];
    if let Some(feature) = additions.host_feature {
        changes.extend([
            ("first.adaptive_norm.scale", column(feature as usize), 0.0),
            ("first.adaptive_norm.shift", column(feature as usize), 0.0),
            ("first.host_input.weight", row(feature as usize), 0.0),
            ("first.normalised_input.weight", row(feature as usize), 0.0),
        ]);
    }
    if let Some(behaviour) = additions.behaviour {
        let class = 1 + behaviour as usize;
        let state_row = model.card().shape.graph_width + class;
        changes.extend([
            ("first.behaviour.weight", column(class), 0.0),
            ("first.behaviour.bias", column(class), -1000.0),
            ("second.behaviour.weight", column(class), 0.0),
            ("second.behaviour.bias", column(class), 0.0),
            ("second.own_input.weight", row(state_row), 0.0),
            ("second.neighbour_input.weight", row(state_row), 0.0),
        ]);
    }
    for (name, place, neutral) in changes {
        rewrite_parameter(&mut parameters, name, place, (!additions.are_absent).then_some(neutral));
    }

    let current = model.clone().with_operating(model.card().operating.clone()).unwrap().to_bytes();
    let mut metadata = ParameterFile::read(&current).unwrap().metadata.unwrap();
    if additions.are_absent {
        for name in additions.names() {
            metadata = metadata.replace(&format!("\"{name}\","), "");
        }
    }
    ParameterFile::write(&parameters, metadata).unwrap()
}

fn baseline(detector: &DetectorState) -> Answer {
    detector.answer(&Question::Host(Host { site: 0, address: [10, 144, 8, 7].into() }))
}

/// Opens the earlier release's state, checks that its baselines are whole, and runs the following days.
fn following_alerts(additions: Additions) -> Vec<Alert> {
    let state = State::restored();
    let learned = baseline(&state.checkpoint().0);
    assert!(matches!(&learned, Answer::Host(Some(view)) if view.habits.iter().any(|habit| habit.usual > 0.0)));
    let weights = rewrite_weights(additions);
    let digest = Model::from_bytes(&weights).unwrap().card().digest.clone();
    assert!(rewrite_checkpoint(&state, additions, &digest) > 10);
    let (detector, _) = state.checkpoint();
    assert_eq!((detector.status().phase, baseline(&detector)), (Phase::Detecting, learned));

    let path = state.path().join("weights.safetensors");
    fs::write(&path, weights).unwrap();
    parse_alerts(&state.following_days(&path))
}

/// Like a feature that is really new, this one says nothing in the sample, where no visited server calls out. So the
/// alerts must be the recorded ones, which depend on both kinds of verdict.
#[test]
fn baselines_verdicts_and_old_weights_outlive_a_feature_in_the_middle_and_a_column_of_the_edges() {
    let additions = Additions {
        edge_feature: EdgeFeature::BornAfterVisitor,
        edge_column: "birth.after_visitor",
        host_feature: None,
        behaviour: None,
        are_absent: true,
    };
    let alerts = following_alerts(additions);
    let evidence: Vec<_> = alerts.iter().flat_map(|alert| &alert.evidence).collect();
    assert!(evidence.iter().any(|edge| edge.raised_by == RaisedBy::TunedModel), "a true positive was lost");
    assert!(evidence.iter().all(|edge| edge.port != Some(DISMISSED_PORT)), "a false positive was lost");
    assert_recorded_decisions(&alerts);
}

/// The weights rely on these, so without them the alerts are other ones.
#[test]
fn a_missing_counter_feature_or_behaviour_acts_exactly_as_one_that_is_zero() {
    let additions = Additions {
        edge_feature: EdgeFeature::PeerShare,
        edge_column: "active_steps",
        host_feature: Some(HostFeature::NewOutsideExcess),
        behaviour: Some(Behaviour::PeerToPeer),
        are_absent: true,
    };
    let alerts = following_alerts(additions);
    assert!(alerts.len() > 2);
    assert_same_alerts(&alerts, &following_alerts(Additions { are_absent: false, ..additions }));
}

#[test]
fn weights_that_need_an_unknown_feature_are_refused_by_name() {
    let model = Model::untrained(spoor_model::Shape::COMPACT, 1).unwrap();
    let metadata = ParameterFile::read(&model.to_bytes()).unwrap().metadata.unwrap();
    let bytes =
        ParameterFile::write(model.parameters(), metadata.replace(EdgeFeature::PeerShare.name(), "Later")).unwrap();
    let refusal = Model::from_bytes(&bytes).unwrap_err().to_string();
    assert!(refusal.contains("Later") && refusal.contains("upgrade Spoor"), "{refusal}");
}
