//! A source that has lost its content is told from one that has withdrawn it.
#![allow(clippy::unwrap_used)]

use std::fs;

use spoor_http::testing::{MockServer, egress_with_secret};
use spoor_intel::{Fetcher, History, Indicators, LastGood, LoadError, Loader, Outline};
use spoor_records::Time;
use spoor_settings::{Feed, FeedKind};

fn loader(history: &History) -> Loader {
    Loader::new(Time(0), 70).after(history.clone())
}

fn list(entries: u8) -> String {
    (1..=entries).map(|last| format!("192.0.2.{last}\n")).collect()
}

fn after(document: &str) -> History {
    let mut loader = loader(&History::default());
    loader.add(document.as_bytes()).unwrap();
    History { last_good: loader.outline(), last_seen: loader.outline() }
}

fn load(history: &History, document: &str) -> Result<Indicators, LoadError> {
    let mut loader = loader(history);
    loader.add(document.as_bytes()).map(|()| loader.finish())
}

#[test]
fn what_looks_like_an_accident_is_refused() {
    let history = after(&list(3));
    for accident in [
        "",
        "\u{feff} \r\n",
        "\0\0\0\0",
        "# Updated hourly\n",
        "<!doctype html><a href=\"https://login.example.com\">",
        "Please sign in at portal.example.com\n",
        "feeds.example.com is down for maintenance\n",
        "ip,first_seen\n",
        "Sorry, your address 198.51.100.7 is over its quota.\n",
        "192.0.2.1\n192.0.2.2\n192.0.2.3",
        "{}",
        "[]",
        r#"{"type":"bundle","objects":[]}"#,
        r#"{"type":"bundle","objects":[{"id":"identity--1","name":"A publisher"}]}"#,
        r#"{"type":"bundle","objects":[{"id":"indic"#,
        r#"{"response":[]}"#,
    ] {
        assert!(load(&history, accident).is_err(), "{accident:?}");
    }
}

#[test]
fn what_is_withdrawn_on_purpose_goes() {
    let revoked = r#"{"objects":[{"id":"indicator--1","revoked":true}]}"#;
    let row = "2026-01-01,192.0.2.1,seen as a server of Cobalt Strike\n";
    for (document, left) in [("# Empty", 0), (revoked, 0), (&list(1), 1), (row, 1), ("bad.example Cobalt Strike\n", 1)]
    {
        let indicators = load(&after(&list(3)), document).unwrap();
        assert_eq!((indicators.len(), indicators.is_complete()), (left, true), "{document}");
    }
}

#[test]
fn a_feed_that_has_never_listed_anything_is_no_failure_and_withdraws_nothing() {
    assert!(!load(&History::default(), "# Updated hourly\n").unwrap().is_complete());
}

#[test]
fn a_list_that_halves_counts_when_it_is_read_the_same_again() {
    let mut history = after(&list(100));
    assert!(matches!(load(&history, &list(40)), Err(LoadError::Shrunk { from: 100, to: 40 })));
    history.last_seen = after(&list(40)).last_seen;
    assert!(load(&history, &list(20)).is_err());
    assert_eq!(load(&history, &list(40)).unwrap().len(), 40);
}

#[test]
fn a_server_that_answers_with_nothing_or_with_other_json_has_failed() {
    let history = History { last_good: Outline::of_earlier_feed(), ..History::default() };
    let misp_page = r#"{"response":[{"Event":{"uuid":"a"}}]}"#;
    let taxii_page = r#"{"more":true,"next":"2","objects":[{"id":"indicator--1","revoked":true}]}"#;
    let other = r#"{"error":"sign in"}"#;
    for (kind, pages) in [
        (FeedKind::Misp, &[r#"{"response":[]}"#][..]),
        (FeedKind::Misp, &[misp_page, other]),
        (FeedKind::Taxii, &["{}"]),
        (FeedKind::Taxii, &[taxii_page, other]),
        (FeedKind::MispFeed, &["{}"]),
        (FeedKind::MispFeed, &[other]),
    ] {
        let server = MockServer::start(&pages.iter().map(|page| (200, "", *page)).collect::<Vec<_>>());
        let (egress, _) = egress_with_secret(tempfile::tempdir().unwrap().path(), "");
        let mut fetcher = Fetcher::new(&Feed { kind, url: server.url.clone(), ..Feed::default() }, &egress).unwrap();
        let error = fetcher.fetch_into(&mut loader(&history)).unwrap_err();
        assert!(matches!(error, spoor_intel::FetchError::Load(_)), "{pages:?}: {error}");
    }
}

#[test]
fn one_bad_file_in_a_directory_withdraws_nothing_and_holds_up_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("a", "192.0.2.1\n192.0.2.234\n");
    write("b", "192.0.2.3\n");
    let mut first = loader(&History::default());
    assert!(first.add_path(folder.path()).is_empty());
    let history = History { last_good: first.outline(), ..History::default() };

    write("a", "192.0.2.1\n192.0.2.2");
    write("b", "192.0.2.3\n192.0.2.4\n");
    let mut second = loader(&history);
    assert_eq!(second.add_path(folder.path()).len(), 1);
    let indicators = second.finish_over(&first.finish());
    let is_listed = |last: &u8| !indicators.of_peer([192, 0, 2, *last].into(), &[], Time(0)).is_empty();
    assert_eq!((0..=255).filter(is_listed).collect::<Vec<_>>(), [1, 3, 4, 234]);
    assert!(!indicators.is_complete());

    let unmounted = tempfile::tempdir().unwrap();
    assert_eq!(loader(&history).add_path(unmounted.path()).len(), 1);
}

#[test]
fn a_long_list_is_emptied_on_purpose_at_the_first_read() {
    assert!(load(&after(&list(100)), "# empty\n").unwrap().is_complete());
}

/// Gives a file each text in turn, a day apart and across restarts. Returns what is then listed, and whether that is sure.
fn daily(texts: &[&str]) -> Vec<(Vec<u8>, bool)> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("list.txt");
    let mut outcomes = Vec::new();
    for (day, text) in (0..).zip(texts) {
        fs::write(&path, text).unwrap();
        let (indicators, _) =
            LastGood::of_path(folder.path(), &path).load_path(&path, Time(0).plus_seconds(day * 86_400));
        let is_listed = |last: &u8| !indicators.of_peer([192, 0, 2, *last].into(), &[], Time(0)).is_empty();
        outcomes.push(((0..=255).filter(is_listed).collect(), indicators.is_complete()));
    }
    outcomes
}

#[test]
fn a_list_without_its_last_line_break_adds_at_once_and_withdraws_when_read_again() {
    let edited = "192.0.2.1\n192.0.2.9";
    assert_eq!(daily(&[&list(3), edited, edited])[1..], [(vec![1, 2, 3, 9], false), (vec![1, 9], true)]);
}

#[test]
fn a_table_that_stays_at_its_headings_settles_after_three_days() {
    let bare = "ip,first_seen\n";
    let outcomes = daily(&[&list(1), bare, bare, bare, bare, bare]);
    assert_eq!(outcomes[3..], [(vec![1], false), (vec![], true), (vec![], true)]);
}
