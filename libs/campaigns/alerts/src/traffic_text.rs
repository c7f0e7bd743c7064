use spoor_findings::Traffic;
use spoor_text::byte_size;

/// "12 connections, 142.0 MB sent, 3.1 MB received", without what the sensor does not count.
pub fn describe_traffic(traffic: &Traffic) -> String {
    let mut text = format!("{} connection{}", traffic.connections, if traffic.connections == 1 { "" } else { "s" });
    if let Some(sent) = traffic.client_bytes {
        text += &format!(", {} sent", byte_size(sent as f64));
    }
    if let Some(received) = traffic.server_bytes {
        text += &format!(", {} received", byte_size(received as f64));
    }
    text
}
