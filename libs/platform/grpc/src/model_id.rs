//! How a request names the model that it is meant for: by its weights, and by the features that its numbers are.

use std::sync::LazyLock;

use sha2::{Digest, Sha256};
use spoor_findings::format_1;
use spoor_model::features::{EdgeFeature, HostFeature};

static FEATURES_SUFFIX: LazyLock<String> = LazyLock::new(|| features_suffix(HostFeature::NAMES, EdgeFeature::NAMES));

/// The weights' digest, followed by `/` and a fingerprint of this release's features unless they are those of 0.1.0.
///
/// Weights are projected by name, so two releases can hold the same weights and still lay out a request differently.
/// The fingerprint shares the digest's field because a pod of 0.1.0 would ignore a new field, and answer wrongly.
pub fn model_id(weights_digest: &str) -> String {
    format!("{weights_digest}{}", *FEATURES_SUFFIX)
}

fn features_suffix(host_features: &[&str], edge_features: &[&str]) -> String {
    if host_features == format_1::HOST_FEATURES && edge_features == format_1::EDGE_FEATURES {
        return String::new();
    }
    let names = format!("{}\n{}", host_features.join(","), edge_features.join(","));
    format!("/{:.16x}", Sha256::digest(names))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_features_of_the_first_release_add_nothing_to_the_digest() {
        assert_eq!(features_suffix(&format_1::HOST_FEATURES, &format_1::EDGE_FEATURES), "");
    }

    #[test]
    fn an_added_moved_or_renamed_feature_changes_the_id() {
        let lists: [(&[&str], &[&str]); 6] = [
            (&format_1::HOST_FEATURES, &format_1::EDGE_FEATURES),
            (&["Age", "Edges"], &["Web"]),
            (&["Age", "Clients", "Edges"], &["Web"]),
            (&["Edges", "Age"], &["Web"]),
            (&["Age"], &["Edges", "Web"]),
            (&["Age", "Edges"], &["Dns"]),
        ];
        let suffixes: BTreeSet<String> = lists.iter().map(|(hosts, edges)| features_suffix(hosts, edges)).collect();
        assert_eq!(suffixes.len(), lists.len());
    }
}
