//! Each API route and console page of `spoor run`, and the commands that call them, for a small and a large tenant.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    time::Instant,
};

use serde_json::{Value, json};
use spoor_ingest::live::now;

use crate::{
    correlation::CorrelationService,
    output::row,
    tenant::http,
    usage::{median_milliseconds, run, spoor},
};

/// A method, a path and a body. `{id}` is a campaign, and `{n}` counts the requests to this route.
const REQUESTS: [(&str, &str, &str); 36] = [
    ("PUT", "/api/v1/assets", "{assets}"),
    ("GET", "/api/v1/assets", ""),
    ("GET", "/api/v1/openapi.json", ""),
    ("GET", "/api/v1/status", ""),
    ("GET", "/api/v1/campaigns", ""),
    ("GET", "/api/v1/campaigns?limit=500", ""),
    ("GET", "/api/v1/campaigns?cursor=32_0_0", ""),
    ("GET", "/api/v1/campaigns/{id}", ""),
    ("PUT", "/api/v1/campaigns/{id}/verdict", r#"{"judgement": "true-positive"}"#),
    ("DELETE", "/api/v1/campaigns/{id}/verdict", ""),
    ("GET", "/api/v1/hosts/{address}", ""),
    ("POST", "/api/v1/suppressions", r#"{"reason": "Backups", "expires": "{tomorrow}", "host": "10.255.0.{n}"}"#),
    ("GET", "/api/v1/suppressions", ""),
    ("DELETE", "/api/v1/suppressions/{rule}", ""),
    ("GET", "/api/v1/requests", ""),
    ("POST", "/api/v1/requests/{request}/approve", ""),
    ("POST", "/api/v1/requests/{request}/reject", ""),
    ("GET", "/api/v1/audit", ""),
    ("POST", "/api/v1/test-alert", ""),
    ("POST", "/api/v1/events", "{events}"),
    ("GET", "/sign-in", ""),
    ("POST", "/sign-in", "token={token}"),
    ("GET", "/console.css", ""),
    ("GET", "/", ""),
    ("GET", "/campaigns/{id}", ""),
    ("POST", "/campaigns/{id}", "judgement=false-positive"),
    ("GET", "/hosts?address={address}", ""),
    ("GET", "/hosts/{address}", ""),
    ("POST", "/requests/{request}", "decision=reject"),
    ("POST", "/suppressions", "reason=Backups&days=1&host=10.255.1.{n}"),
    ("GET", "/suppressions", ""),
    ("POST", "/suppressions/{rule}", ""),
    ("GET", "/audit", ""),
    ("GET", "/health", ""),
    ("POST", "/health", ""),
    ("POST", "/sign-out", ""),
];

/// A signed-in analyst.
struct Client {
    correlation: CorrelationService,
    /// The SIEM and the SOAR. It never answers, so deliveries wait and cost nothing.
    _sink: TcpListener,
    agent: ureq::Agent,
    url: String,
    cookie: String,
    assets: u32,
}

impl Client {
    fn start(workstations: usize, campaigns: u32, assets: u32) -> Self {
        let sink = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, token) = (format!("http://{}", sink.local_addr().unwrap()), CorrelationService::secret());
        let containment =
            json!({"mode": "approval", "minScore": 0, "minSeverity": "medium", "soar": {"url": url, "token": token}});
        let output = json!({"name": "siem", "type": "webhook", "url": url, "token": token});
        let correlation = CorrelationService::start(
            workstations,
            campaigns,
            &json!({"containment": containment, "outputs": [output]}),
        );
        let url = format!("http://{}", correlation.api);
        let mut client = Self { correlation, _sink: sink, agent: http(), url, cookie: String::new(), assets };
        let (_, reply) = client.send("POST", "/sign-in", &client.fill_in("token={token}", 0));
        client.cookie = reply.headers()["set-cookie"].to_str().unwrap().to_owned();
        client
    }

    fn token(&self, scope: &str) -> String {
        fs::read_to_string(self.correlation.state.path().join(format!("{scope}.token"))).unwrap().trim().to_owned()
    }

    fn send(&self, method: &str, path: &str, body: &str) -> (f64, ureq::http::Response<Vec<u8>>) {
        let token = self.token(if path.ends_with("/events") { "events" } else { "triage" });
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = request.header("authorization", format!("Bearer {token}")).header("cookie", &self.cookie);
        let (request, start) = (request.header("sec-fetch-site", "same-origin").body(body).unwrap(), Instant::now());
        let reply = self.agent.run(request).unwrap().map(|mut body| body.read_to_vec().unwrap());
        let sent_away = reply.headers().get("location").is_some_and(|to| to == "/sign-in") && path != "/sign-out";
        assert!(reply.status().as_u16() < 400 && !sent_away, "{path}: {}", String::from_utf8_lossy(reply.body()));
        (start.elapsed().as_secs_f64(), reply)
    }

    /// The number of the first item of a list that `wanted` picks.
    fn first(&self, path: &str, wanted: impl Fn(&Value) -> bool) -> Option<String> {
        let page: Value = serde_json::from_slice(self.send("GET", path, "").1.body()).unwrap();
        Some(page["items"].as_array()?.iter().find(|item| wanted(item))?["number"].to_string())
    }

    fn fill_in(&self, text: &str, n: u32) -> String {
        let address = |number: u32| Ipv4Addr::from_bits(0x0ae0_0000 + number);
        let asset = |number| format!("{},host{number},Team {n}\n", address(number));
        let logon =
            |number| format!("{}\n", json!({"type": "logon", "host": address(number), "user": format!("u{n}")}));
        let value = |name| match name {
            "id" => self.correlation.campaign.0.clone(),
            "address" => self.correlation.campaign.1.clone(),
            "n" => n.to_string(),
            "token" => self.token("triage"),
            "tomorrow" => now().plus_seconds(86_400).to_string(),
            "assets" => "address,name,owner\n".to_owned() + &(0..self.assets).map(asset).collect::<String>(),
            "events" => (0..self.assets.min(10_000)).map(logon).collect(),
            "rule" => self.first("/api/v1/suppressions", |_| true).unwrap_or_else(|| {
                self.send(REQUESTS[11].0, REQUESTS[11].1, &self.fill_in(REQUESTS[11].2, n));
                self.fill_in("{rule}", n)
            }),
            _ => self.first("/api/v1/requests?limit=100", |request| request["state"] == "pending").unwrap(),
        };
        let names = ["id", "address", "n", "token", "tomorrow", "assets", "events", "rule", "request"];
        names.into_iter().fold(text.to_owned(), |text, name| {
            let mark = format!("{{{name}}}");
            if text.contains(&mark) { text.replace(&mark, &value(name)) } else { text }
        })
    }
}

pub fn request_each() {
    let clients = [Client::start(12, 100, 10), Client::start(2400, 100_000, 50_000)];
    for line in ["status", "alerts", "alerts show {id}"] {
        let [small, large] = clients.each_ref().map(|client| {
            let mut command = spoor(&Vec::from_iter(client.fill_in(line, 0).split(' ')));
            command.args(["--url", &client.url, "--token-file", "read.token"]).current_dir(&client.correlation.state);
            median_milliseconds(|| run(&mut command).seconds)
        });
        row(&[&format!("`spoor {line}`"), &small, &large]);
    }
    for (method, path, body) in REQUESTS {
        let [small, large] = clients.each_ref().map(|client| {
            let mut n = 0;
            median_milliseconds(|| {
                n += 1;
                client.send(method, &client.fill_in(path, n), &client.fill_in(body, n)).0
            })
        });
        row(&[&format!("`{method} {path}`"), &small, &large]);
    }
}
