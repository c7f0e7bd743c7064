//! Against a scripted server on loopback.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::json;
use spoor_attribution::{
    Report,
    report::read_path,
    virustotal::{Clock, LookupError, Options, Quota, VirusTotal},
};
use spoor_outbound::testing::{MockServer, reach_with_secret};
use tempfile::TempDir;

use crate::fixtures::{report, simulator};

const KEY: &str = "0123secret";

#[derive(Clone, Default)]
struct FakeClock(Arc<Mutex<Duration>>);

impl Clock for FakeClock {
    fn now(&self) -> Duration {
        *self.0.lock().unwrap()
    }

    fn sleep(&self, duration: Duration) {
        *self.0.lock().unwrap() += duration;
    }
}

struct Bench {
    directory: TempDir,
    clock: FakeClock,
    quota: Quota,
    with_behaviour: bool,
}

impl Bench {
    fn new() -> Self {
        Self {
            directory: TempDir::new().unwrap(),
            clock: FakeClock::default(),
            quota: Quota::FREE,
            with_behaviour: false,
        }
    }

    /// A new run on the same cache.
    fn client(&self, server: &MockServer) -> VirusTotal {
        let (cache, &Self { quota, with_behaviour, .. }) = (self.directory.path().join("cache"), self);
        let options = Options { url: server.url.clone(), key: KEY.into(), quota, cache, with_behaviour, max_age: None };
        VirusTotal::new(options, &reach_with_secret(self.directory.path(), "").0, Box::new(self.clock.clone())).unwrap()
    }
}

fn error(code: &str) -> String {
    json!({ "error": { "code": code, "message": format!("about {KEY}") } }).to_string()
}

fn sample() -> (String, Report) {
    let value = simulator().implant(0);
    (value.to_string(), report(&value))
}

#[test]
fn a_hash_is_asked_for_once_and_the_cache_is_a_directory_of_reports() {
    let ((body, expected), mut bench, unknown) = (sample(), Bench::new(), "0".repeat(64));
    let summary = json!({ "data": { "calls_highlighted": ["Sleep"], "tags": ["SELF_DELETE"] } }).to_string();
    let server = MockServer::start(&[(200, "", &body), (404, "", &error("NotFoundError")), (200, "", &summary)]);
    for hash in expected.other_hashes.iter().chain([&expected.sha256.to_uppercase()]) {
        assert_eq!(bench.client(&server).look_up(hash).unwrap().as_ref(), Some(&expected));
        assert_eq!(bench.client(&server).look_up(&unknown).unwrap(), None);
    }
    bench.with_behaviour = true;
    let with_calls = [0, 1].map(|_| bench.client(&server).look_up(&expected.sha256).unwrap().unwrap());
    assert!(with_calls.iter().all(|report| report.calls == ["Sleep"] && report.tags.contains(&"self-delete".into())));

    let requests = server.requests();
    let paths = [expected.other_hashes[0].clone(), unknown, format!("{}/behaviour_summary", expected.sha256)];
    assert_eq!(requests.len(), 3);
    for (request, path) in requests.iter().zip(paths) {
        assert!(request.starts_with(&format!("GET /files/{path} ")) && request.ends_with("\r\n\r\n"), "{request}");
        assert!(request.contains(&format!("x-apikey: {KEY}\r\n")));
    }
    let mut saved = Vec::new();
    let mut take = |batch| {
        saved.extend(batch);
        Ok(())
    };
    read_path(&bench.directory.path().join("cache"), &mut take).unwrap();
    assert_eq!(saved, [Ok(with_calls[0].clone())]);
}

#[test]
fn runs_share_the_minutes_and_the_days_quota() {
    let (missing, bench) =
        (error("NotFoundError"), Bench { quota: Quota { per_minute: 4, per_day: 9 }, ..Bench::new() });
    let server = MockServer::start(&[(404, "", missing.as_str()); 10]);
    let look_up =
        |number: u32| bench.client(&server).look_up(&format!("{number:064}")).map(|_| bench.clock.now().as_secs());
    assert_eq!((0..9).map(|number| look_up(number).unwrap()).collect::<Vec<_>>(), [0, 0, 0, 0, 61, 61, 61, 61, 122]);
    assert!(matches!(look_up(9), Err(LookupError::Quota(_))));
    assert_eq!(server.requests().len(), 9);
    bench.clock.sleep(Duration::from_secs(86_400));
    assert!(look_up(9).is_ok());
}

#[test]
fn each_documented_error_is_handled() {
    let (body, expected) = sample();
    // The status, the code, how many times it is tried, and what comes of it.
    let cases = [
        (400, "BadRequestError", 1, "Refused"),
        (400, "InvalidArgumentError", 1, "Refused"),
        (400, "NotAvailableYet", 1, "NotYet"),
        (400, "UnselectiveContentQueryError", 1, "Refused"),
        (400, "UnsupportedContentQueryError", 1, "Refused"),
        (401, "AuthenticationRequiredError", 1, "Key"),
        (401, "UserNotActiveError", 1, "Key"),
        (401, "WrongCredentialsError", 1, "Key"),
        (403, "ForbiddenError", 1, "Forbidden"),
        (409, "AlreadyExistsError", 1, "Refused"),
        (424, "FailedDependencyError", 4, "Unavailable"),
        (429, "QuotaExceededError", 2, "Quota"),
        (429, "TooManyRequestsError", 4, "Unavailable"),
        (503, "TransientError", 4, "Unavailable"),
        (504, "DeadlineExceededError", 4, "Unavailable"),
        (404, "", 1, "Unavailable"),
    ];
    for (status, code, tries, kind) in cases {
        let (reply, bench) = (error(code), Bench::new());
        let mut replies = vec![(status, "", reply.as_str()); 2 * tries - 1];
        replies.push((200, "", &body));
        let server = MockServer::start(&replies);
        let problem = bench.client(&server).look_up(&expected.sha256).unwrap_err();
        assert!(format!("{problem:?}").starts_with(kind) && problem.to_string().contains(code), "{code}: {problem:?}");
        assert!(!problem.to_string().contains(KEY) && server.requests().len() == tries, "{code}");
        // Nothing was remembered, and a fault that passes in time is waited out.
        assert_eq!(bench.client(&server).look_up(&expected.sha256).unwrap().as_ref(), Some(&expected), "{code}");
    }
}

#[test]
fn it_waits_as_asked_keeps_its_key_from_a_redirect_and_checks_the_reply() {
    let ((body, expected), bench) = (sample(), Bench::new());
    let elsewhere = MockServer::start(&[(200, "", &body)]);
    let (busy, moved) = (error("TooManyRequestsError"), format!("Location: {}/", elsewhere.url));
    let server = MockServer::start(&[(429, "Retry-After: 33", &busy), (302, &moved, ""), (200, "", &body)]);
    assert!(bench.client(&server).look_up(&expected.sha256).unwrap_err().to_string().contains("302"));
    assert_eq!((bench.clock.now().as_secs(), elsewhere.requests().len()), (33, 0));
    assert!(matches!(bench.client(&server).look_up(&"0".repeat(64)), Err(LookupError::Refused(_))));
    assert_eq!(bench.client(&server).cached(&expected.sha256), None);
}
