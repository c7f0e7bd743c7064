use spoor_findings::DetectorStatus;

/// For the graph service and `spoor run` alike.
pub fn publish_metrics(status: &DetectorStatus) {
    metrics::gauge!("spoor_graph_hosts").set(status.hosts as f64);
    metrics::gauge!("spoor_graph_edges").set(status.edges as f64);
    metrics::gauge!("spoor_graph_unscored_ratio").set(status.unscored_share);
    for (reason, count) in &status.dropped {
        metrics::counter!("spoor_graph_dropped_total", "reason" => reason.clone()).absolute(*count);
    }
}
