use serde_json::json;
use spoor_api::{PageQuery, QueueQuery, Rule, State};
use spoor_correlator::{GRAPH, parse_assets};
use spoor_findings::Judgement;
use spoor_settings::Criticality;

use crate::fixtures::*;

fn rule(peer: &str, until: i64) -> Rule {
    Rule { reason: "backup".into(), expires: hours(until), peer: peer.parse().ok(), ..Rule::default() }
}

#[test]
fn campaigns_merge_on_a_hop_but_not_on_a_shared_proxy() {
    let mut correlator = correlator(json!({}));
    let mut proxied = [finding(0, "10.0.0.1", "beacon", "10.0.9.9"), finding(1, "10.0.0.2", "beacon", "10.0.9.9")];
    proxied.iter_mut().for_each(|finding| finding.evidence[0].shared_peer = true);
    let raised = correlator.apply(&proxied, None).unwrap();
    assert_eq!(ids(&correlator, State::Open).len(), 2);

    let alerts = correlator.apply(&[finding(2, "10.0.0.1", "lateral-movement", "10.0.0.2")], None).unwrap();
    assert_eq!(
        (alerts[0].message_id(), &alerts[0].merged),
        (format!("{}-2", raised[0].id), &vec![raised[1].id.clone()])
    );
    assert_eq!(correlator.campaign(&raised[1].id).unwrap().alert.id, raised[0].id);
}

#[test]
fn each_output_has_its_own_queue_and_a_replay_adds_nothing() {
    let output = |name: &str, least: &str| json!({ "name": name, "type": "syslog", "url": "", "minSeverity": least });
    let mut correlator = correlator(json!({ "outputs": [output("siem", "medium"), output("pager", "high")] }));
    let findings = [finding(0, "10.0.0.1", "beacon", SERVER), finding(1, "10.0.0.2", "beacon", SERVER)];
    correlator.apply(&findings, None).unwrap();
    correlator.apply(&findings, None).unwrap();
    assert_eq!(deliver(&mut correlator, "pager").len(), 1);

    let refused = correlator.next_outbox_row("siem", START).unwrap().unwrap();
    correlator.set_aside(&refused, 3600).unwrap();
    assert_eq!(deliver(&mut correlator, "siem")[0]["revision"], 2);
    assert_eq!(deliver_at(&mut correlator, "siem", hours(1))[0]["revision"], 1);
    assert!(correlator.outbox_counts().unwrap().is_empty());
}

#[test]
fn a_verdict_moves_the_campaign_and_is_queued_for_the_model() {
    let mut correlator = correlator(json!({}));
    let id = correlator.apply(&[finding(0, "10.0.0.1", "beacon", SERVER)], None).unwrap().remove(0).id;
    correlator.judge(&id, Some(Judgement::FalsePositive), "ada", "our updater").unwrap();
    assert_eq!((ids(&correlator, State::Dismissed), correlator.open_campaigns().unwrap()), (vec![id.clone()], 0));
    assert_eq!(
        deliver(&mut correlator, GRAPH)[0]["Verdict"]["edges"],
        json!({ "features": ["Period"], "rows": [[1.0]] })
    );
    assert_eq!(
        correlator.audit_trail(&PageQuery::first(1)).unwrap().items[0].act,
        "judged it a false-positive: our updater"
    );
    correlator.judge(&id, None, "ada", "").unwrap();
    assert_eq!((ids(&correlator, State::Open), correlator.take_alerts()), (vec![id], vec![]));
}

#[test]
fn a_rule_hides_old_and_new_campaigns_until_it_expires() {
    let mut correlator = correlator(json!({}));
    correlator.apply(&[finding(0, "10.0.0.1", "beacon", SERVER)], None).unwrap();
    correlator.suppress(rule("203.0.113.0/24", 5), "ada").unwrap();
    assert_eq!(correlator.apply(&[finding(1, "10.0.0.2", "beacon", "203.0.113.10")], None).unwrap(), []);
    assert_eq!((ids(&correlator, State::Open).len(), ids(&correlator, State::Suppressed).len()), (0, 2));

    correlator.set_clock(hours(5)).unwrap();
    assert_eq!(ids(&correlator, State::Open).len(), 2);
    let withheld: Vec<_> = correlator.take_alerts().into_iter().map(|alert| alert.id).collect();
    assert_eq!(withheld, [campaign_id("1-10.0.0.2-beacon")]);
}

#[test]
fn a_campaign_that_outgrows_its_rule_alerts() {
    let mut correlator = correlator(json!({}));
    correlator.suppress(rule("203.0.113.9/32", 100), "ada").unwrap();
    assert_eq!(correlator.apply(&[finding(0, "10.0.0.1", "beacon", SERVER)], None).unwrap(), []);
    assert_eq!(correlator.apply(&[finding(1, "10.0.0.1", "beacon", "198.51.100.1")], None).unwrap().len(), 1);
    for bad in [
        rule("", 5),
        rule("10.0.0.0/8", 0),
        rule("10.0.0.0/8", 9000),
        Rule { reason: " ".into(), ..rule("10.0.0.0/8", 5) },
    ] {
        assert!(correlator.suppress(bad, "ada").is_err());
    }
}

#[test]
fn the_queue_pages_without_gaps_and_follows_the_asset_list() {
    let mut correlator = correlator(json!({}));
    let findings: Vec<_> = (1..=7).map(|n| finding(n / 3, &format!("10.0.0.{n}"), "scan", "10.0.9.9")).collect();
    correlator.apply(&findings, None).unwrap();
    let table = "\u{feff}Our machines\r\nHost name;IP address;Criticality\r\n\"pay;roll\";10.0.0.1;Critical\r\n;;\r\n";
    correlator.upload_assets(parse_assets(table.as_bytes()).unwrap(), "ada").unwrap();

    let (mut query, mut items) = (QueueQuery { limit: Some(2), ..QueueQuery::default() }, Vec::new());
    while items.is_empty() || query.cursor.is_some() {
        let page = correlator.queue(&query).unwrap();
        items.extend(page.items);
        query.cursor = page.next;
    }
    assert_eq!((items[0].assets[0].name.as_str(), items[0].assets[0].criticality), ("pay;roll", Criticality::Critical));
    assert_eq!(items.into_iter().map(|item| item.id).collect::<Vec<_>>(), ids(&correlator, State::Open));
    assert!(parse_assets(b"ip,protected\n10.0.0.1,perhaps").unwrap_err().starts_with("line 2 "));
}

#[test]
fn retention_drops_only_what_is_older() {
    let mut correlator = correlator(json!({ "retentionDays": 20 }));
    correlator
        .apply(&[finding(0, "10.0.0.1", "beacon", SERVER), finding(500, "10.0.0.2", "beacon", SERVER)], None)
        .unwrap();
    crate::fixtures::run_through(&mut correlator, 0..21);
    correlator.set_clock(hours(9000)).unwrap();
    correlator.prune().unwrap();
    assert_eq!(ids(&correlator, State::Open), [campaign_id("500-10.0.0.2-beacon")]);
}
