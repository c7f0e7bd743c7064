//! An analyst removes hosts from a campaign, or splits it.

use serde_json::{Value, json};
use spoor_alerts::News;
use spoor_api::{HostSelection, PageQuery, State};
use spoor_correlator::{Correlator, SOAR, Separation};
use spoor_text::name_of;

use crate::fixtures::*;

fn intrusion(settings: Value) -> (Correlator, String) {
    let mut correlator = correlator(settings);
    let findings: Vec<_> = (1..=4).map(|n| finding(n, &format!("10.0.0.{n}"), "beacon", SERVER)).collect();
    let id = correlator.apply(&findings, None).unwrap().remove(0).id;
    (correlator, id)
}

fn hosts(names: &[&str]) -> HostSelection {
    HostSelection { hosts: names.iter().map(|name| name.parse().unwrap()).collect(), note: Some("a sandbox".into()) }
}

fn victims(correlator: &Correlator, id: &str) -> Value {
    json!(correlator.campaign(id).unwrap().alert.hosts)
}

#[test]
fn a_removed_host_stays_out_and_its_later_findings_still_alert() {
    let (mut correlator, id) = intrusion(json!({ "containment": { "mode": "approval", "actions": ["isolate-host"] } }));
    let outcome = correlator.separate(&id, Separation::Remove, &hosts(&["10.0.0.1"]), "ada").unwrap();
    let [alert] = &correlator.take_alerts()[..] else { unreachable!("only the old campaign has news") };
    assert_eq!((&alert.id, alert.news, &alert.removed[..]), (&id, Some(News::Corrected), &[host("10.0.0.1")][..]));
    assert!(alert.evidence.iter().all(|evidence| evidence.client != host("10.0.0.1")));
    assert_eq!((ids(&correlator, State::Dismissed), correlator.verdicts().unwrap()), (vec![outcome.separated], vec![]));
    let campaign = correlator.campaign(&id).unwrap();
    assert!(campaign.audit.iter().any(|entry| entry.actor == "ada" && entry.act.ends_with(": a sandbox")));
    let states: Vec<_> = campaign.requests.iter().map(|request| name_of(request.state)).collect();
    assert_eq!(states, ["cancelled", "pending", "pending", "pending"]);

    let again = correlator.apply(&[finding(30, "10.0.0.1", "beacon", SERVER)], None).unwrap();
    assert_eq!((again[0].news, again[0].hosts.len()), (Some(News::Raised), 1));
    let bridges = [finding(31, "10.0.0.2", "lateral-movement", "10.0.0.1"), finding(32, "10.0.0.5", "beacon", SERVER)];
    correlator.apply(&bridges, None).unwrap();
    assert_eq!(victims(&correlator, &id), json!(["10.0.0.2", "10.0.0.3", "10.0.0.4", "10.0.0.5"]));
}

#[test]
fn a_split_lasts_through_findings_and_leases_and_isolates_nothing_twice() {
    let (mut correlator, id) =
        intrusion(json!({ "containment": { "mode": "automatic", "actions": ["isolate-host"] } }));
    assert_eq!(deliver(&mut correlator, SOAR).len(), 4);
    let new =
        correlator.separate(&id, Separation::Split, &hosts(&["10.0.0.3", "10.0.0.4@0"]), "ada").unwrap().separated;
    let alerts = correlator.take_alerts();
    assert_eq!((&alerts[1].id, alerts[1].revision, &alerts[1].split_from), (&new, 1, &Some(id.clone())));
    assert_eq!(correlator.requests(&PageQuery::default()).unwrap().items.len(), 4);

    let lease = |hour, host| json!({ "type": "lease", "time": hours(hour), "host": host, "machine": "laptop" });
    send(&mut correlator, json!([lease(0, "10.0.0.3"), lease(10, "10.0.0.9")]));
    let later = ["10.0.0.9", "10.0.0.1", "10.0.0.4"].map(|client| finding(30, client, "beacon", SERVER));
    correlator.apply(&later, None).unwrap();
    assert_eq!(victims(&correlator, &id), json!(["10.0.0.1", "10.0.0.2"]));
    assert_eq!(victims(&correlator, &new), json!(["10.0.0.9", "10.0.0.4"]));

    // A rebuilt campaign keeps its victim at the new address.
    correlator.separate(&new, Separation::Remove, &hosts(&["10.0.0.4"]), "ada").unwrap();
    assert_eq!(victims(&correlator, &new), json!(["10.0.0.9"]));
}

#[test]
fn an_output_that_heard_of_a_campaign_hears_that_it_became_less_severe() {
    let pager = json!({ "name": "pager", "type": "syslog", "url": "", "minSeverity": "high" });
    let (mut correlator, id) = intrusion(json!({ "outputs": [pager] }));
    deliver(&mut correlator, "pager");
    let others = hosts(&["10.0.0.2", "10.0.0.3", "10.0.0.4"]);
    correlator.separate(&id, Separation::Remove, &others, "ada").unwrap();
    let told = deliver(&mut correlator, "pager");
    assert_eq!(json!([told[0]["severity"], told[0]["peak_severity"]]), json!(["medium", "high"]));
}

#[test]
fn a_selection_must_name_some_of_the_hosts_but_not_all() {
    let (mut correlator, id) = intrusion(json!({}));
    let all = ["10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.4"];
    for names in [&[][..], &["10.0.0.1", "10.9.9.9"], &["10.0.0.1@2"], &all] {
        assert!(correlator.separate(&id, Separation::Split, &hosts(names), "ada").is_err(), "{names:?}");
    }
    assert_eq!((victims(&correlator, &id), correlator.take_alerts()), (json!(all), vec![]));
}
