//! What an alert recommends. It never advises what containment must not ask for.

use spoor_assessment::{Attribution, Platforms};
use spoor_findings::Stage;
use spoor_records::Host;

use crate::{asset_index::AssetIndex, campaign::Campaign, name_list::name_list};

pub(crate) fn of(campaign: &Campaign, assets: &AssetIndex) -> Vec<String> {
    let evidence_of =
        |stage: Stage| campaign.evidence.iter().filter(move |evidence| evidence.behaviour.stages().contains(&stage));
    let shared_services = campaign.outbound_evidence().filter(|edge| edge.shared_peer).map(|edge| edge.server);
    let logons = evidence_of(Stage::LateralMovement).chain(evidence_of(Stage::CredentialAccess));
    let dangerous_files: Vec<&Attribution> = campaign.files().into_iter().filter(|file| file.is_dangerous()).collect();
    let other_platforms: Platforms = dangerous_files.iter().flat_map(|file| &file.reach() - &file.platforms).collect();

    let (protected_hosts, hosts): (Vec<Host>, _) = campaign.hosts.iter().partition(|host| assets.protects(**host));
    let (protected_peers, peers): (Vec<_>, _) =
        campaign.peers_to_block().into_iter().partition(|peer| assets.protects_address(*peer));
    let (protected_users, users): (Vec<_>, _) =
        campaign.users.iter().map(|each| &each.user).partition(|user| assets.protects_user(user));
    let (protected_servers, servers): (Vec<_>, _) =
        evidence_of(Stage::InitialAccess).map(|edge| edge.client).partition(|host| assets.protects(*host));

    let mut actions = Vec::new();
    let mut advise = |verb: &str, names: String, rest: &str| {
        if !names.is_empty() {
            actions.push(format!("{verb} {names} {rest}."));
        }
    };
    advise("Isolate", name_list(hosts), "and capture memory before any restart");
    advise("Leave the protected", name_list(protected_hosts), "connected, call the owner and capture memory");
    advise("Block", name_list(peers), "and search older logs for other hosts that made contact");
    advise("Leave the protected", name_list(protected_peers), "reachable, and search older logs for other contacts");
    advise(
        "Read the logs of",
        name_list(shared_services),
        "for these hosts; do not block it, since clean hosts use it too",
    );
    let exception = if assets.protects_any_user() { ", except for protected accounts," } else { "" };
    advise(
        &format!("Reset{exception} the credentials used on"),
        name_list(logons.map(|edge| edge.server)),
        "and review their logons",
    );
    advise("Reset the passwords of", name_list(users), "and end their sessions");
    advise("Review the sessions of the protected", name_list(protected_users), "and leave the password as it is");
    advise(
        "Quarantine",
        name_list(dangerous_files.iter().map(|file| format!("the file {:.12}", file.sha256))),
        "and search other hosts for the same hash",
    );
    advise("Also search your", name_list(other_platforms), "hosts, which the same malware family or group attacks");
    advise(
        "Find what was copied to",
        name_list(evidence_of(Stage::Collection).map(|edge| edge.server)),
        "and preserve it",
    );
    advise("Patch the exposed service on", name_list(servers), "before reconnecting it");
    advise("Patch the exposed service on", name_list(protected_servers), "while it stays connected");
    actions
}
