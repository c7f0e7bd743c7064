//! From what the watches and the pods say to a tenant's conditions and Events, with no cluster.
#![cfg(test)]

use kube::runtime::{events::EventType, watcher::Event};
use serde_json::{Value, json};
use spoor_operator::{
    api::{COMPONENT_LABEL, Component, Kind, StoredTenant, TENANT_LABEL, TENANT_UID_LABEL, TenantStatus},
    autoscale::PodReport,
    inventory::Inventory,
    reconcile::{
        GpuPods, Observed, Outcome, Upgrade,
        status::{describe, events},
    },
};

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
        tenant
    }

    fn watch(&self, kind: Kind, component: Component, status: Value) {
        let labels = json!({ TENANT_LABEL: "acme", TENANT_UID_LABEL: "1", COMPONENT_LABEL: component.name() });
        let metadata = json!({ "name": component.name(), "namespace": "clients", "labels": labels });
        let object = json!({ "metadata": metadata, "spec": { "replicas": 1 }, "status": status });
        let affected = self.inventory.observe(kind, Event::Apply(serde_json::from_value(object).unwrap()));
        assert_eq!(affected[0].name, "acme");
    }

    /// Replaces the report of the component's one pod.
    fn report(&mut self, component: Component, report: Value) {
        self.reports.retain(|pod| pod.component != component);
        self.reports.push(PodReport { uid: String::new(), component, report: serde_json::from_value(report).unwrap() });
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
    let cases: [(&str, Change); 14] = [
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
        ("ReceivingFlows=NoReport KeepingUp=NoReport", |tenant| tenant.reports.clear()),
        ("ReceivingFlows=NoDatagrams", |tenant| tenant.report(Component::Ingest, silent_ingest())),
        ("KeepingUp=StorageFailing", |tenant| tenant.report(Component::Graph, json!({ "storageProblem": "full" }))),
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
