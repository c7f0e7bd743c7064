use spoor_formats::datagrams::ExporterHealth;
use spoor_records::{Flow, Time};
use spoor_settings::{IngestSettings, Site};

use super::{Kind, Sources};

const HOUR: i64 = 60;
const DAY: i64 = 24 * HOUR;

fn minute(minutes: i64) -> Time {
    Time(0).plus_seconds(1_800_000_000 + 60 * minutes)
}

fn sources() -> Sources {
    Sources::new(&IngestSettings::default(), minute(0))
}

fn upload(sources: &mut Sources, at: i64) {
    sources.note_call("uploader", Kind::Batches, &[Flow::EMPTY], minute(at));
}

fn export(sources: &mut Sources, site: u8, heard: i64, flows: i64) {
    let exporter = ExporterHealth {
        site: site.into(),
        address: Some([192, 0, 2, site].into()),
        last_seen: minute(heard),
        last_flow: Some(minute(flows)),
        ..ExporterHealth::default()
    };
    sources.note_exporter(&exporter, None, minute(heard));
}

fn silent(sources: &mut Sources, at: i64) -> Vec<String> {
    let reports = sources.report(minute(at)).into_iter();
    reports.filter_map(|report| Some(format!("{}: {}", report.name, report.silence?.reason))).collect()
}

#[test]
fn an_hourly_uploader_is_silent_only_once_it_has_missed_its_turn() {
    let mut sources = sources();
    for hour in 0..30 {
        for file in 0..3 {
            upload(&mut sources, hour * HOUR + file);
        }
        assert!(silent(&mut sources, hour * HOUR + 70).is_empty(), "hour {hour}");
        assert_eq!(silent(&mut sources, hour * HOUR + 100), ["uploader: SourceSilent"], "hour {hour}");
    }
}

#[test]
fn one_outage_is_no_rhythm_but_every_night_is() {
    let mut sources = sources();
    let mut silent_in_the_night = Vec::new();
    for day in 0..4 {
        for at in day * DAY..day * DAY + 10 * HOUR {
            export(&mut sources, 1, at, at);
        }
        silent_in_the_night.push(silent(&mut sources, day * DAY + 23 * HOUR).len());
    }
    assert_eq!(silent_in_the_night, [1, 1, 0, 0]);
    assert_eq!(silent(&mut sources, 4 * DAY + 10 * HOUR).len(), 1);
}

#[test]
fn each_site_is_judged_by_itself() {
    let sites = (1..=5).map(|id| Site { id, exporters: Vec::new() }).collect();
    let settings = IngestSettings { sites, retired_sources: vec!["exporter 192.0.2.5".into()], ..Default::default() };
    let mut sources = Sources::new(&settings, minute(0));
    for site in [1, 2, 3, 5] {
        export(&mut sources, site, 0, 0);
    }
    assert!(silent(&mut sources, 4).is_empty());
    export(&mut sources, 1, 6, 6);
    export(&mut sources, 3, 6, 0);
    let expected = ["exporter 192.0.2.2: SourceSilent", "exporter 192.0.2.3: NoFlowRecords", "site 4: SiteNeverHeard"];
    assert_eq!(silent(&mut sources, 6), expected);
}

#[test]
fn a_rhythm_survives_a_restart_even_if_the_source_calls_before_it_is_read() {
    let mut first = sources();
    for day in 0..3 {
        upload(&mut first, day * DAY);
    }
    let mut second = sources();
    upload(&mut second, 3 * DAY);
    second.merge_json(&first.to_json().unwrap(), minute(3 * DAY)).unwrap();
    first.merge_json(&second.to_json().unwrap(), minute(3 * DAY)).unwrap();
    for replica in [&mut first, &mut second] {
        assert_eq!([4 * DAY, 5 * DAY].map(|at| silent(replica, at).len()), [0, 1]);
    }
    assert!(second.merge_json(br#"{"format": 2, "sources": 0}"#, minute(0)).is_err());
}

#[test]
fn a_source_is_missed_for_as_long_as_it_was_known() {
    let mut sources = sources();
    export(&mut sources, 1, 5 * DAY, 5 * DAY);
    for at in 0..=5 * DAY {
        export(&mut sources, 2, at, at);
    }
    assert_eq!([5 * DAY + HOUR, 7 * DAY, 11 * DAY].map(|at| silent(&mut sources, at).len()), [2, 1, 0]);
}

#[test]
fn a_time_from_a_clock_that_was_ahead_hides_no_silence() {
    let mut sources = sources();
    export(&mut sources, 1, 365 * DAY, 365 * DAY);
    assert_eq!([1, 7].map(|at| silent(&mut sources, at).len()), [0, 1]);
}

#[test]
fn what_was_forgotten_does_not_come_back_from_the_saved_copy() {
    let mut sources = sources();
    upload(&mut sources, 0);
    let saved = sources.to_json().unwrap();
    sources.forget_old(minute(31 * DAY));
    sources.merge_json(&saved, minute(31 * DAY)).unwrap();
    assert_eq!(sources.to_json().unwrap(), self::sources().to_json().unwrap());
}

#[test]
fn a_flood_of_passing_sources_leaves_room_for_a_real_one() {
    let mut sources = sources();
    for number in 0..5000 {
        sources.note_call(&format!("forged {number}"), Kind::Exporter, &[Flow::EMPTY], minute(0));
    }
    assert_eq!(sources.report(minute(0)).len(), 1024);
    sources.forget_old(minute(10));
    upload(&mut sources, 10);
    assert_eq!(sources.report(minute(10)).len(), 1);
}
