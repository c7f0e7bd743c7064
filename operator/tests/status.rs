//! From what the watches and the pods say to a tenant's conditions and Events, with no cluster.
#![cfg(test)]

use kube::runtime::{events::EventType, watcher::Event};
use serde_json::{Value, json};
use spoor_findings::DetectorStatus;
use spoor_operator::{
    api::{COMPONENT_LABEL, Component, Kind, StoredTenant, TENANT_LABEL, TENANT_UID_LABEL, TenantStatus},
    autoscale::PodReport,
    host_claims::HostClaims,
    inventory::Inventory,
    json::overlay,
    reconcile::{
        GpuPods, Observed, Outcome, Upgrade,
        status::{describe, events},
        validate::Mandate,
    },
};
use spoor_process::report::SourceReport;

/// A healthy tenant, until a test changes something.
struct Tenant {
    inventory: Inventory,
    reports: Vec<PodReport>,
    outcome: Outcome,
}

impl Tenant {
    fn healthy() -> Self {
        let outcome = Outcome {
            spec: Ok(Box::default()),
            apply_problem: None,
            account: Ok("account".into()),
            gpu_pods: GpuPods::default(),
            upgrade: Upgrade::Done,
            ingress: None,
            blocked: Vec::new(),
            mandate: None,
        };
        let mut tenant = Self { inventory: Inventory::default(), reports: Vec::new(), outcome };
        for component in Component::ESSENTIAL {
            tenant.watch(
                Kind::Deployment,
                component,
                json!({ "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1 }),
            );
        }
        tenant.report(Component::Ingest, json!({ "ingest": {} }));
        tenant.report(Component::Graph, json!({ "graph": {} }));
        tenant.report(Component::Correlation, json!({}));
        tenant
    }

    fn watch(&self, kind: Kind, component: Component, status: Value) {
        let labels = json!({ TENANT_LABEL: "acme", TENANT_UID_LABEL: "1", COMPONENT_LABEL: component.name() });
        let metadata = json!({ "name": component.name(), "namespace": "clients", "labels": labels });
        let object = json!({ "metadata": metadata, "spec": { "replicas": 1 }, "status": status });
        let affected = self.inventory.observe(kind, Event::Apply(serde_json::from_value(object).unwrap()));
        assert_eq!(affected[0].name, "acme");
    }

    /// Replaces the report of the component's one pod. Its section is that of a healthy pod, but for what is given.
    fn report(&mut self, component: Component, changes: Value) {
        let mut report = match component {
            Component::Graph => json!({ "graph": { "detector": DetectorStatus { hosts: 3, ..Default::default() } } }),
            Component::Correlation => json!({ "correlation": { "failingOutputs": {} } }),
            _ => json!({ "ingest": {} }),
        };
        overlay(&mut report, &changes);
        self.report_exactly(component, report);
    }

    fn report_exactly(&mut self, component: Component, report: Value) {
        self.reports.retain(|pod| pod.component != component);
        self.reports.push(PodReport { uid: String::new(), component, report: serde_json::from_value(report).unwrap() });
    }

    fn message(&self, condition: &str) -> String {
        self.status(&TenantStatus::default()).condition(condition).unwrap().message.clone()
    }

    fn status(&self, before: &TenantStatus) -> TenantStatus {
        let metadata = json!({ "name": "acme", "namespace": "clients", "uid": "1" });
        let tenant: StoredTenant = serde_json::from_value(json!({ "metadata": metadata })).unwrap();
        let observed = Observed { children: self.inventory.of_tenant(&tenant), reports: self.reports.clone() };
        describe(&tenant, &observed, &self.outcome, None, before)
    }

    /// The conditions that are not true, as `TYPE=REASON`.
    fn problems(&self) -> String {
        let mut problems = Vec::new();
        for condition in self.status(&TenantStatus::default()).conditions {
            if condition.status != "True" {
                problems.push(format!("{}={}", condition.type_, condition.reason));
            }
        }
        problems.join(" ")
    }
}

fn silent_ingest() -> Value {
    json!({ "ingest": { "silence": { "reason": "NoDatagrams", "message": "Check the exporters." } } })
}

#[test]
fn each_problem_shows_in_its_own_condition() {
    type Change = fn(&mut Tenant);
    let cases: [(&str, Change); 19] = [
        ("", |_| {}),
        ("Ready=InvalidSpec", |tenant| tenant.outcome = Outcome::invalid(vec!["wrong".into()])),
        ("Ready=ApplyFailed", |tenant| tenant.outcome.apply_problem = Some("refused".into())),
        ("Ready=Paused", |tenant| tenant.outcome.spec.as_mut().unwrap().paused = true),
        ("Ready=Starting", |tenant| tenant.watch(Kind::Deployment, Component::Graph, json!({ "replicas": 1 }))),
        ("Ready=BusNotReady BusReady=AccountNotReady", |tenant| tenant.outcome.account = Err("away".into())),
        ("Ready=BusNotReady BusReady=ServiceCutOff", |tenant| {
            tenant.report(Component::Correlation, json!({ "busProblem": "revoked" }));
        }),
        ("Ready=InferenceFailing", |tenant| {
            tenant.report(Component::Graph, json!({ "graph": { "inferenceProblem": "refused" } }));
        }),
        ("ReceivingFlows=NoReport SeeingHosts=NoReport KeepingUp=NoReport Delivering=NoReport", |tenant| {
            tenant.reports.clear()
        }),
        ("ReceivingFlows=NoDatagrams", |tenant| tenant.report(Component::Ingest, silent_ingest())),
        ("KeepingUp=StorageFailing", |tenant| tenant.report(Component::Graph, json!({ "storageProblem": "full" }))),
        ("SeeingHosts=NoHostsYet", |tenant| {
            tenant.report(Component::Graph, json!({ "graph": { "detector": { "hosts": 0 } } }))
        }),
        ("SeeingHosts=FlowsUnscored", |tenant| {
            tenant.report(Component::Graph, json!({ "graph": { "detector": { "unscored_share": 0.4 } } }));
        }),
        ("Delivering=OutputFailing", |tenant| {
            tenant
                .report(Component::Correlation, json!({ "correlation": { "failingOutputs": { "siem": "refused" } } }));
        }),
        ("MandatoryOutputs=SpecOverruled", |tenant| {
            tenant.outcome.mandate = Some(Mandate { overruled: vec!["Ignored.".into()], ..Default::default() });
        }),
        ("KeepingUp=StreamProblem", |tenant| tenant.report(Component::Correlation, json!({ "streamProblem": "held" }))),
        ("KeepingUp=FlowsEvicted", |tenant| {
            tenant.report(Component::Graph, json!({ "graph": { "recentlyEvicted": 1 } }))
        }),
        ("KeepingUp=FindingsEvicted", |tenant| {
            tenant.report(Component::Correlation, json!({ "correlation": { "recentlyEvicted": 1 } }));
        }),
        ("UpToDate=WaitingForTurn GpuGranted=WaitingForBudget", |tenant| {
            tenant.outcome.upgrade = Upgrade::Waiting;
            tenant.outcome.spec.as_mut().unwrap().gpu.max_replicas = 2;
            tenant.outcome.gpu_pods = GpuPods { wanted: 2, granted: 1 };
        }),
    ];
    for (expected, change) in cases {
        let mut tenant = Tenant::healthy();
        change(&mut tenant);
        assert_eq!(tenant.problems(), expected);
    }
}

#[test]
fn flows_at_one_ingest_pod_are_enough() {
    let mut tenant = Tenant::healthy();
    let receiving = tenant.reports[0].clone();
    tenant.report(Component::Ingest, silent_ingest());
    tenant.reports.push(receiving);
    assert_eq!(tenant.problems(), "");
}

#[test]
fn a_failing_pod_is_quoted_even_while_another_service_is_only_starting() {
    let tenant = Tenant::healthy();
    tenant.watch(Kind::Deployment, Component::Ingest, json!({}));
    tenant.watch(Kind::Deployment, Component::Graph, json!({}));
    let container = json!({ "lastState": { "terminated": { "message": "starting\nthe disk is full" } } });
    tenant.watch(Kind::Pod, Component::Graph, json!({ "containerStatuses": [container] }));
    let status = tenant.status(&TenantStatus::default());
    let ready = status.condition("Ready").unwrap();
    assert_eq!((ready.reason.as_str(), ready.message.as_str()), ("PodsFailing", "graph: the disk is full"));
}

#[test]
fn nothing_changes_at_rest() {
    let tenant = Tenant::healthy();
    let mut before = tenant.status(&TenantStatus::default());
    for condition in &mut before.conditions {
        condition.last_transition_time.0 = jiff::Timestamp::UNIX_EPOCH;
    }
    assert_eq!(tenant.status(&before), before);
}

#[test]
fn a_failure_and_its_end_are_events_and_an_ordinary_start_is_not() {
    let mut tenant = Tenant::healthy();
    let mut before = TenantStatus::default();
    for (report, expected) in [
        (json!({ "ingest": {} }), None),
        (silent_ingest(), Some((EventType::Warning, "NoDatagrams"))),
        (silent_ingest(), None),
        (json!({ "ingest": {} }), Some((EventType::Normal, "FlowsArriving"))),
    ] {
        tenant.report(Component::Ingest, report);
        let after = tenant.status(&before);
        let events = events(&before, &after);
        let found: Vec<_> = events.iter().map(|event| (event.type_, event.reason.as_str())).collect();
        assert_eq!(found, expected.as_slice());
        before = after;
    }
}

#[test]
fn pods_of_the_first_release_still_show_a_wrong_internal() {
    let mut tenant = Tenant::healthy();
    let detector = json!({
        "phase": "Learning", "learning_progress": 0, "event_time": null, "flows": 5000, "hosts": 0, "edges": 0,
        "dropped": {}, "client_rules": {}, "refused_verdicts": [],
    });
    tenant.report_exactly(Component::Graph, json!({ "graph": { "detector": detector } }));
    tenant.report_exactly(Component::Correlation, json!({ "correlation": { "openCampaigns": 0 } }));
    assert_eq!(tenant.problems(), "SeeingHosts=NoInternalHosts");
    assert!(tenant.message("SeeingHosts").contains("detection.internal"));
}

#[test]
fn a_silent_source_shows_unless_it_has_moved_to_another_pod() {
    let silence = json!({ "reason": "SourceSilent", "message": "Site 2 has stopped." });
    let source = |name, last_flows: i64, silence| {
        json!(SourceReport {
            name: String::from(name),
            last_flows: Some(serde_json::from_value(json!(jiff::Timestamp::from_second(last_flows).unwrap())).unwrap()),
            silence: serde_json::from_value(silence).unwrap(),
            ..Default::default()
        })
    };
    let mut tenant = Tenant::healthy();
    let sources = [source("site 1", 900, Value::Null), source("site 2", 100, silence)];
    tenant.report(Component::Ingest, json!({ "ingest": { "sources": sources } }));
    assert_eq!(tenant.problems(), "ReceivingFlows=SourceSilent");
    assert_eq!(tenant.message("ReceivingFlows"), "No flows come from 1 of 2 sources. Site 2 has stopped.");

    let first_pod = tenant.reports.pop().unwrap();
    tenant.report(Component::Ingest, json!({ "ingest": { "sources": [source("site 2", 900, Value::Null)] } }));
    tenant.reports.push(first_pod);
    assert_eq!(tenant.problems(), "");
}

#[test]
fn a_tenant_whose_host_is_taken_stays_ready_and_keeps_its_place_while_invalid() {
    let mut claims = HostClaims::default();
    claims.claim("other", "acme.flows.example.com", jiff::Timestamp::UNIX_EPOCH);
    let mut tenant = Tenant::healthy();
    tenant.outcome.ingress = Some(claims.claim("1", "acme.flows.example.com", jiff::Timestamp::UNIX_EPOCH));
    assert_eq!(tenant.problems(), "Published=HostTaken");

    let before = tenant.status(&TenantStatus::default());
    tenant.outcome = Outcome::invalid(vec!["wrong".into()]);
    assert_eq!(tenant.status(&before).ingress.unwrap(), before.ingress.unwrap());
}
