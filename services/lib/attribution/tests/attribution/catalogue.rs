use serde_json::{Value, json};
use spoor_attribution::{Catalogue, CatalogueLoader, Recipe, simulate::Simulator};
use spoor_outbound::testing::{MockServer, reach_with_secret};
use spoor_types::malware::Platform;
use tempfile::TempDir;

use crate::fixtures::{report, simulator};

fn attack() -> Value {
    let link = |source: &str, kind: &str, target: &str| json!({ "id": format!("relationship--{source}{target}"), "relationship_type": kind, "source_ref": source, "target_ref": target });
    let reference = json!([{ "source_name": "mitre-attack", "external_id": "G9001" }]);
    json!({ "type": "bundle", "objects": [
        { "id": "intrusion-set--1", "name": "Simulated Kestrel", "aliases": ["Simulated Kestrel", "Shared"], "external_references": reference },
        { "id": "intrusion-set--2", "name": "Otter", "aliases": ["Shared", "River Dog"] },
        { "id": "intrusion-set--3", "name": "Gone", "revoked": true },
        { "id": "malware--1", "name": "Pocket Spy", "x_mitre_platforms": ["Android", "iOS"] },
        { "id": "malware--2", "name": "Apple Worm", "x_mitre_platforms": ["macOS"] },
        { "id": "tool--1", "name": "curl", "x_mitre_platforms": ["Linux"] },
        link("intrusion-set--1", "uses", "malware--1"),
        link("intrusion-set--1", "uses", "tool--1"),
        link("campaign--1", "uses", "malware--2"),
        link("campaign--1", "attributed-to", "intrusion-set--1"),
    ]})
}

/// ATT&CK from a file, and the galaxy from a URL.
fn catalogue() -> Catalogue {
    let galaxy = json!({ "type": "threat-actor", "values": [
        { "value": "SIMULATED-KESTREL", "uuid": "u1", "meta": { "synonyms": ["Windhover"], "country": "XX" } },
        { "value": "River Dog", "uuid": "u2" },
        { "value": "=Third", "uuid": "u3", "meta": { "synonyms": ["Shared"] } },
    ]});
    let (directory, server) = (TempDir::new().unwrap(), MockServer::start(&[(200, "", &galaxy.to_string())]));
    let path = directory.path().join("attack.json");
    std::fs::write(&path, attack().to_string()).unwrap();
    let (mut loader, (reach, _)) = (CatalogueLoader::default(), reach_with_secret(directory.path(), ""));
    [path.to_str().unwrap(), &server.url].into_iter().for_each(|source| loader.add(source, &reach).unwrap());
    loader.finish()
}

#[test]
fn the_sources_merge_by_name_and_never_through_a_shared_alias() {
    let (catalogue, mut csv) = (catalogue(), Vec::new());
    catalogue.write_csv(&mut csv).unwrap();
    let expected = "group,attack_id,galaxy_id,country,aliases,software,platforms\n\
        Simulated Kestrel,G9001,u1,XX,SIMULATED-KESTREL|Shared|Windhover,Apple Worm|Pocket Spy|curl,Android|macOS\n\
        '=Third,,u3,,Shared,,\n\
        Otter,,u2,,River Dog|Shared,,\n";
    assert_eq!(String::from_utf8(csv).unwrap(), expected);
    let name = |alias| catalogue.actor(alias).map(|actor| actor.name.as_str());
    assert_eq!(
        [name("river_dog"), name("windhover"), name("Shared")],
        [Some("Otter"), Some("Simulated Kestrel"), None]
    );
}

#[test]
fn a_model_traces_groups_and_families_through_the_catalogue() {
    let model = Recipe::new(&catalogue()).train(Simulator::new(6, 1).labelled(24), Vec::new()).unwrap().model;
    let mut sample = report(&simulator().implant(1));
    let platforms = [Platform::Windows, Platform::Android, Platform::Macos];
    assert_eq!(model.attribute(&sample, 0.5).trace.group, platforms.into());
    sample.families = vec!["msil".into(), "pocketspy".into()];
    assert_eq!(model.attribute(&sample, 0.5).trace.family, [Platform::Windows, Platform::Android].into());
}
