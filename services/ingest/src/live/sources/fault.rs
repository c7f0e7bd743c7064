use spoor_formats::datagrams::ExporterHealth;
use spoor_process::report::Silence;

/// The likeliest reason why an exporter that is heard gives no flows.
pub fn fault_of(exporter: &ExporterHealth, name: &str) -> Silence {
    let (reason, message) = if exporter.waiting_sets > 0 {
        let ids = &exporter.missing_templates;
        (
            "MissingTemplates",
            format!("{name} sends data without templates {ids:?}. Set its template timeout to a minute."),
        )
    } else if exporter.malformed_datagrams * 2 > exporter.datagrams {
        (
            "MalformedDatagrams",
            format!("Most datagrams from {name} are malformed. Check whether the path cuts them short."),
        )
    } else {
        let advice = "Check that its flow record has both IP addresses, and is applied to an interface with traffic";
        ("NoFlowRecords", format!("{name} sends templates, options or counters, but no flows. {advice}."))
    };
    Silence { reason: reason.into(), message }
}
