use serde_json::json;
use spoor_records::Time;

use crate::fixtures::*;

#[test]
fn a_session_stays_ended_however_many_are_ended_after_it() {
    let mut correlator = correlator(json!({}));
    correlator.end_session(Time(2)).unwrap();
    let has_ended = |correlator: &spoor_correlator::Correlator, ends| correlator.session_has_ended(Time(ends)).unwrap();
    assert_eq!([1, 2, 3].map(|ends| has_ended(&correlator, ends)), [false, true, false]);
    for later in 2..=10_001 {
        correlator.end_session(Time(2 * later)).unwrap();
    }
    assert_eq!([2, 4, 5].map(|ends| has_ended(&correlator, ends)), [true, true, false]);
}
