//! Accounts, users and quotas, on a real nats-server with TLS and the JWT resolver.
#![cfg(test)]

use std::{collections::HashSet, fs};

use futures::StreamExt;
use spoor_bus::{
    Bus, BusOptions, Outgoing, Role,
    layout::{FINDINGS, FLOWS, Quota},
    testing::{NatsServer, eventually},
};
use spoor_operator::{
    identity,
    identity::{Seed, TenantKeys, Validity},
    nats::{Accounts, TenantAccount, Trust},
};
use spoor_records::{Flow, FlowBatch, Time};
use tempfile::TempDir;

struct Installation {
    server: NatsServer,
    files: TempDir,
    root: Seed,
    accounts: Accounts,
}

impl Installation {
    /// The operator gets its keys as it would for servers that somebody else runs.
    async fn start() -> Self {
        let (files, root) = (TempDir::new().unwrap(), Seed::new([7; 32]));
        let validity = Validity::at(&root, 3600, identity::now());
        let [(_, trust), (_, certificate), _] = Trust::server_files(&root, &["127.0.0.1".into()], validity).unwrap();
        let Trust { signer, system_user, authority } = Trust::bundled(&root).unwrap();
        let (signer, authority) = (signer.seed().unwrap(), authority.unwrap());
        for (name, text) in
            [("tls.pem", certificate), ("signing.nk", signer), ("system.creds", system_user), ("ca.crt", authority)]
        {
            fs::write(files.path().join(name), text).unwrap();
        }
        let pem = files.path().join("tls.pem");
        let resolver = "resolver { type: full, dir: store/accounts, allow_delete: true, hard_delete: true }";
        let server =
            NatsServer::with_config(&format!("{trust}{resolver}\ntls {{ cert_file: {pem:?}, key_file: {pem:?} }}"));
        let accounts =
            Accounts::connect(&server.url(), root.clone(), Trust::external(files.path()).unwrap()).await.unwrap();
        Self { server, files, root, accounts }
    }

    async fn add(&self, uid: &str, generation: u32) {
        let quota = Quota { flow_bytes: 8 << 20, replicas: 1 };
        let account = TenantAccount { name: uid.into(), uid: uid.into(), generation, quota };
        eventually("the account exists", async || self.accounts.ensure(&account, false).await.ok()).await;
    }

    async fn sweep(&self, tenants: &[&str]) {
        let tenants: HashSet<String> = tenants.iter().map(ToString::to_string).collect();
        eventually("the sweep succeeds", async || self.accounts.sweep(|| tenants.clone()).await.ok()).await;
    }

    async fn connect(&self, uid: &str, generation: u32, role: Role) -> Bus {
        let path = self.files.path().join("user.creds");
        fs::write(&path, TenantKeys::new(&self.root, uid, generation).user(role).unwrap()).unwrap();
        let nats_ca = Some(self.files.path().join("ca.crt"));
        let options =
            BusOptions { nats_url: self.server.url(), nats_credentials: Some(path), nats_ca, create_streams: None };
        let bus = Bus::connect(&options, role).await.unwrap();
        eventually("the user is connected", async || bus.problem().is_none().then_some(())).await;
        bus
    }
}

fn tick(time: i64) -> Outgoing {
    Outgoing::tick(Time(time))
}

#[tokio::test]
#[ignore = "needs nats-server; run by make test-services"]
async fn tenants_share_subject_names_and_nothing_else() {
    let nats = Installation::start().await;
    for (uid, time) in [("a", 1), ("b", 2)] {
        nats.add(uid, 0).await;
        nats.connect(uid, 0, Role::Ingest).await.publish(&tick(time)).await.unwrap();
    }
    let delivery = nats.connect("b", 0, Role::Graph).await.read(FLOWS, None).next().await.unwrap();
    assert_eq!((&delivery.payload[..], delivery.position.sequence, delivery.backlog), (&b"2"[..], 1, 0));
}

#[tokio::test]
#[ignore = "needs nats-server; run by make test-services"]
async fn each_user_can_do_its_own_job_only() {
    let nats = Installation::start().await;
    nats.add("a", 0).await;
    let ingest = nats.connect("a", 0, Role::Ingest).await;
    let correlation = nats.connect("a", 0, Role::Correlation).await;
    ingest.publish(&tick(1)).await.unwrap();
    let templates = ingest.templates().await.unwrap();
    templates.put("key", "value".into()).await.unwrap();
    assert_eq!(templates.get("key").await.unwrap().unwrap(), "value");
    assert_eq!(templates.watch_with_history(">").await.unwrap().next().await.unwrap().unwrap().key, "key");

    let (mut flows, mut findings, forged) = (ingest.read(FLOWS, None), correlation.read(FINDINGS, None), tick(2));
    let (read, forged) = tokio::join!(flows.next(), correlation.try_publish(&forged));
    assert!(read.is_none() && ingest.problem().is_some() && forged.is_err());
    assert!(findings.next().await.is_none() && correlation.problem().is_none());
}

#[tokio::test]
#[ignore = "needs nats-server; run by make test-services"]
async fn a_full_quota_evicts_the_oldest_flows_and_never_refuses_new_ones() {
    let nats = Installation::start().await;
    nats.add("a", 0).await;
    let ingest = nats.connect("a", 0, Role::Ingest).await;
    let batch: FlowBatch = std::iter::repeat_n(&Flow::EMPTY, FlowBatch::MAX_FLOWS).collect();
    for id in 0..100 {
        ingest.try_publish(&Outgoing::flows(id.to_string(), batch.clone())).await.unwrap();
    }
    let first = nats.connect("a", 0, Role::Graph).await.read(FLOWS, None).next().await.unwrap();
    assert_eq!(first.backlog + 1, (8 << 20) / batch.as_bytes().len() as u64);
}

#[tokio::test]
#[ignore = "needs nats-server; run by make test-services"]
async fn deletion_and_a_new_generation_revoke_credentials_that_are_in_use() {
    let nats = Installation::start().await;
    let mut users = Vec::new();
    for uid in ["deleted", "rotated", "untouched"] {
        nats.add(uid, 0).await;
        users.push(nats.connect(uid, 0, Role::Ingest).await);
    }
    users[1].publish(&tick(1)).await.unwrap();
    nats.add("rotated", 1).await;
    nats.sweep(&["rotated", "untouched"]).await;
    for user in &users[..2] {
        eventually("the user is cut off", async || user.problem()).await;
        assert!(user.try_publish(&tick(2)).await.is_err());
    }
    users[2].try_publish(&tick(2)).await.unwrap();
    assert_eq!(nats.connect("rotated", 1, Role::Ingest).await.publish(&tick(3)).await.unwrap().sequence, 2);
}

#[tokio::test]
#[ignore = "needs nats-server; run by make test-services"]
async fn another_installation_leaves_these_accounts_alone() {
    let nats = Installation::start().await;
    nats.add("a", 0).await;
    let other = Accounts::connect(&nats.server.url(), Seed::new([8; 32]), Trust::external(nats.files.path()).unwrap())
        .await
        .unwrap();
    eventually("the sweep succeeds", async || other.sweep(HashSet::new).await.ok()).await;
    nats.connect("a", 0, Role::Ingest).await.try_publish(&tick(1)).await.unwrap();
}

#[tokio::test]
#[ignore = "needs nats-server; run by make test-services"]
async fn accounts_and_streams_come_back_after_nats_loses_everything() {
    let mut nats = Installation::start().await;
    nats.add("a", 0).await;
    let ingest = nats.connect("a", 0, Role::Ingest).await;
    ingest.publish(&tick(1)).await.unwrap();
    nats.server.restart_empty();
    nats.sweep(&["a"]).await;
    nats.add("a", 0).await;
    let stored = eventually("the same connection works again", async || ingest.try_publish(&tick(2)).await.ok()).await;
    assert_eq!(stored.sequence, 1);
}
