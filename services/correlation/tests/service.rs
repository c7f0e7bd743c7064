//! The service in this process, with a fake graph, on a loopback port of its own.
#![allow(clippy::unwrap_used)]

use std::{
    fs,
    io::{self, Read, Write},
    net::{SocketAddr, TcpStream},
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    time::Duration,
};

use serde_json::json;
use spoor_api::Scope;
use spoor_correlation::{CorrelationService, ServiceOptions, Tokens, Upstream};
use spoor_correlator::{Correlator, GRAPH, Notice};
use spoor_findings::{
    Judgement,
    question::{Answer, Question},
};
use spoor_http::Egress;
use spoor_process::report::IngestReport;
use spoor_records::Time;
use spoor_settings::CorrelationSettings;
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// A graph that holds no verdicts, and passes on what it is told.
struct EmptyGraph(Sender<Notice>);

impl Upstream for EmptyGraph {
    fn ask(&self, question: Question) -> anyhow::Result<Answer> {
        anyhow::ensure!(question == Question::Verdicts, "the graph is away");
        Ok(Answer::Verdicts(Some(Vec::new())))
    }

    fn tell(&self, _: &str, notice: &Notice) -> anyhow::Result<()> {
        Ok(self.0.send(notice.clone())?)
    }

    fn collectors(&self) -> anyhow::Result<Vec<IngestReport>> {
        Ok(Vec::new())
    }
}

struct Running {
    address: SocketAddr,
    notices: Receiver<Notice>,
    state: TempDir,
    _runtime: Runtime,
}

impl Running {
    fn start(correlator: Correlator) -> Self {
        let state = tempfile::tempdir().unwrap();
        let options = ServiceOptions {
            monitor: Default::default(),
            settings: CorrelationSettings::default(),
            egress: Egress::default(),
            state: state.path().to_owned(),
            intelligence: Vec::new(),
            may_read_files: false,
            alerts: Box::new(io::sink()),
        };
        Tokens::generate(state.path()).unwrap();
        let tokens = Tokens::new(&options.settings.api, &options.egress, Some(state.path()));
        let (sender, notices) = mpsc::channel();
        let service = CorrelationService::start(correlator, Arc::new(EmptyGraph(sender)), options).unwrap();
        let runtime = Runtime::new().unwrap();
        let address = runtime.block_on(service.serve(([127, 0, 0, 1], 0).into(), tokens)).unwrap();
        Self { address, notices, state, _runtime: runtime }
    }

    fn token(&self, scope: Scope) -> String {
        fs::read_to_string(self.state.path().join(scope.file_name())).unwrap().trim().to_owned()
    }

    /// Returns the whole response. Each header line must end with CRLF.
    fn send(&self, method_and_path: &str, headers: &str, body: &str) -> String {
        let length = body.len();
        let request = format!(
            "{method_and_path} HTTP/1.1\r\nhost: spoor\r\nconnection: close\r\n\
             content-length: {length}\r\n{headers}\r\n{body}"
        );
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }
}

#[test]
fn a_verdict_that_the_graph_has_lost_is_sent_again() {
    let finding = json!({
        "id": "f", "kind": "compromise", "time": Time(0), "host": { "site": 0, "address": "10.0.0.1" }, "score": 0.9,
        "evidence": [], "edges": { "features": ["Period"], "rows": [[1.0]] },
    });
    let mut correlator = Correlator::in_memory("acme").unwrap();
    let id = correlator.apply(&[serde_json::from_value(finding).unwrap()], None).unwrap().remove(0).id;
    let verdict = correlator.judge(&id, Some(Judgement::FalsePositive), "ada", "").unwrap();
    let lost = correlator.next_outbox_row(GRAPH, Time(0)).unwrap().unwrap();
    correlator.mark_delivered(&lost).unwrap();

    let notice = Running::start(correlator).notices.recv_timeout(Duration::from_secs(60)).unwrap();
    assert!(matches!(notice, Notice::Verdict(sent) if sent == verdict));
}

#[test]
fn each_request_is_admitted_or_refused_by_its_credential_origin_and_size() {
    let service = Running::start(Correlator::in_memory("acme").unwrap());
    let bearer = |scope| format!("authorization: Bearer {}\r\n", service.token(scope));
    let own_origin = "origin: http://spoor\r\n";
    let signed_in = service.send("POST /sign-in", own_origin, &format!("token={}", service.token(Scope::Read)));
    let session = signed_in.lines().find_map(|line| line.strip_prefix("set-cookie: ")?.split(';').next()).unwrap();
    let cookie = format!("cookie: {session}\r\n");
    let over_open_limit = "x".repeat(4097);
    let large_list = " ".repeat(3 << 20) + "[]";

    let cases = [
        ("GET /api/v1/status", String::new(), "", 401, r#"{"error":"this needs a read token"}"#),
        ("GET /api/v1/status", cookie.clone(), "", 401, "www-authenticate: Bearer"),
        ("GET /api/v1/status", bearer(Scope::Events), "", 403, "this needs a read token"),
        ("GET /api/v1/status", bearer(Scope::Triage), "", 200, r#""problems":["the graph is away"]"#),
        ("GET /api/v1/hosts/10.0.0.1", bearer(Scope::Read), "", 200, r#""problem":"the graph is away""#),
        ("GET /api/v1/hosts/pc", bearer(Scope::Read), "", 400, "pc is not an IP address"),
        ("GET /api/v1/audit?limit=501", bearer(Scope::Read), "", 400, "limit runs from 1 to 500"),
        ("DELETE /api/v1/suppressions/x", bearer(Scope::Triage), "", 404, "nothing has the id x"),
        ("PUT /api/v1/assets", bearer(Scope::Triage), &large_list, 200, r#"{"assets":0,"#),
        ("PATCH /api/v1/assets", String::new(), "", 405, "allow: "),
        ("GET /api/v2/status", String::new(), "", 404, "no such path"),
        ("GET /", bearer(Scope::Triage), "", 303, "location: /sign-in"),
        ("GET /", cookie.clone(), "", 200, "<h1>Campaigns</h1>"),
        ("GET /campaigns/%3Cb%3E", cookie.clone(), "", 404, "nothing has the id &lt;b&gt;</p>"),
        ("POST /health", cookie.clone() + own_origin, "", 403, "this needs a triage token</p>"),
        ("POST /sign-out", "origin: http://other\r\n".into(), "", 403, "not sent from this console"),
        ("POST /sign-in", own_origin.into(), "token=wrong", 401, "That is not a read or triage token"),
        ("POST /sign-in", own_origin.into(), &over_open_limit, 413, "over 4096 bytes"),
    ];
    for (request, headers, body, status, text) in cases {
        let response = service.send(request, &headers, body);
        assert!(response.starts_with(&format!("HTTP/1.1 {status} ")), "{request}: {response}");
        for expected in [text, "content-security-policy: default-src 'none'", "cache-control: no-store"] {
            assert!(response.contains(expected), "{request} lacks {expected}: {response}");
        }
    }
}
