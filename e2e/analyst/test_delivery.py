"""Alerts reach a real rsyslog and other people's parsers."""

import json
import socket
import subprocess
from typing import Any

from py_ocsf_models.events.findings.detection_finding import DetectionFinding  # type: ignore[import-untyped]
from standardwebhooks import Webhook

from analyst.stage import AWKWARD, Stage, eventually, free_port

# liblognorm parses the CEF. LEEF has no parser in rsyslog, so mmfields splits it at its tabs.
RSYSLOG = """
global(workDirectory="{directory}" parser.escapeControlCharacterTab="off"
       defaultNetstreamDriverCAFile="{directory}/cert.pem" defaultNetstreamDriverCertFile="{directory}/cert.pem"
       defaultNetstreamDriverKeyFile="{directory}/key.pem")
module(load="imudp") module(load="imptcp") module(load="mmnormalize") module(load="mmfields")
module(load="imtcp" streamDriver.name="gtls" streamDriver.mode="1" streamDriver.authMode="x509/certvalid")
input(type="imudp" address="127.0.0.1" port="{udp}" name="udp")
input(type="imptcp" address="127.0.0.1" port="{tcp}" name="tcp")
input(type="imtcp" address="127.0.0.1" port="{tls}" name="tls")
template(name="parsed" type="string" string="%inputname% %hostname% %$!%\\n")
if $msg startswith "CEF" then {{ action(type="mmnormalize" rule=["rule=:%cef:cef%"]) }}
else {{ action(type="mmfields" separator="\\t" jsonRoot="!leef") }}
if $app-name == "spoor" then action(type="omfile" file="{directory}/received" template="parsed")
"""


class Delivery(Stage):
    def setUp(self) -> None:
        super().setUp()
        self.ports = {"udp": free_port(socket.SOCK_DGRAM), "tcp": free_port(), "tls": free_port()}
        names = ["-subj", "/CN=siem", "-addext", "subjectAltName=IP:127.0.0.1"]
        leaf = ["-addext", "basicConstraints=critical,CA:FALSE", "-keyout", "key.pem", "-out", "cert.pem"]
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names, *leaf]
        subprocess.run(command, cwd=self.directory, check=True, capture_output=True)

    def start_rsyslog(self) -> None:
        (self.directory / "rsyslog.conf").write_text(RSYSLOG.format(directory=self.directory, **self.ports))
        self.spawn("rsyslogd", "-n", "-iNONE", "-f", self.directory / "rsyslog.conf")

    def syslog(self, transport: str, format: str) -> dict[str, object]:
        certificate, key = (self.secret(name, (self.directory / name).read_text()) for name in ("cert.pem", "key.pem"))
        url = f"{transport}://127.0.0.1:{self.ports[transport]}"
        tls = {"ca": certificate, "identity": {"certificate": certificate, "key": key}}
        return {"name": f"{transport}-{format}", "type": "syslog", "url": url, "format": format} | tls

    def received(self, count: int) -> list[tuple[str, str, Any]]:
        def lines() -> list[str] | None:
            path = self.directory / "received"
            whole = path.read_text().split("\n")[:-1] if path.exists() else []
            return whole if len(whole) >= count else None

        parts = (line.split(" ", 2) for line in eventually(f"rsyslog has {count} messages", lines))
        return [(transport, host, json.loads(parsed)) for transport, host, parsed in parts]

    def test_rsyslog_reads_back_awkward_text_over_every_transport(self) -> None:
        self.start_rsyslog()
        self.start(outputs=[self.syslog(transport, format) for transport in self.ports for format in ("cef", "leef")])
        [campaign] = self.raise_campaigns(range(1, 2))
        seen = set()
        for transport, host, parsed in self.received(6):
            if "cef" in parsed:
                fields = parsed["cef"]["Extensions"]
                values = [fields[key] for key in ("cs6", "cs1", "externalId", "src")]
            else:
                fields = dict(field.split("=", 1) for field in parsed["leef"].values())
                actors = fields["actors"].encode().decode("unicode_escape")
                values = [actors, fields["tenant"], fields["messageId"], fields["src"]]
            self.assertEqual([host, *values], ["acme", AWKWARD, "acme", f"{campaign}-1", "10.0.0.1"])
            seen.add((transport, *parsed))
        self.assertEqual(len(seen), 6, seen)

    def test_every_alert_outlasts_a_dead_siem_and_a_killed_service(self) -> None:
        receiver, key = self.receiver(), "whsec_c2lnbmluZyBrZXkgZm9yIHRoaXMgdGVzdA=="
        webhook = {"name": "hook", "type": "webhook", "url": receiver.url, "token": self.secret("hook", key)}
        outputs = [self.syslog("tcp", "cef"), webhook]
        for hosts in (range(1, 11), range(11, 21)):
            self.start(outputs=outputs)
            campaigns = self.raise_campaigns(hosts)
            eventually("the webhook is not held up", lambda: not self.waiting("hook"))
            self.kill()
        self.start(outputs=outputs)
        self.assertEqual(self.waiting("tcp-cef"), 20)
        self.start_rsyslog()

        expected = sorted(f"{campaign}-1" for campaign in campaigns)
        arrived = [parsed["cef"]["Extensions"]["externalId"] for _, _, parsed in self.received(20)]
        self.assertEqual(sorted(arrived), expected)
        self.assertEqual(sorted(headers["webhook-id"] for _, headers, _ in receiver.posts), expected)
        for _, headers, body in receiver.posts:
            self.assertEqual(Webhook(key).verify(body, headers)["actors"], [AWKWARD])

    def test_ocsf_passes_an_independent_model_of_the_schema(self) -> None:
        findings = [json.loads(line) for line in self.spoor("demo", "--output=ocsf").splitlines()]
        self.assertEqual({finding["type_uid"] for finding in findings}, {200401, 200402})
        for finding in findings:
            self.assertEqual(DetectionFinding(**finding).metadata.tenant_uid, "demo")
            self.assertLessEqual({"activity_id", "category_uid", "class_uid", "severity_id", "time"}, set(finding))

    def waiting(self, output: str) -> int:
        return int(self.call("GET", "status")[1]["outputs"][output]["count"])
