"""Alerts reach the provider and the client, or the tenant's status says why they do not."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import release
from harness.kube import Json, run, wait_until
from harness.release import SPOOR, SYSTEM
from harness.scenario import Scenario, local_only
from harness.tenant import Tenant


class Splunk(ThreadingHTTPServer):
    """Keeps the token and the alert of each request."""

    def __init__(self, address: str) -> None:
        received: list[tuple[str, Json]] = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                received.append((self.headers["authorization"].split()[1], body["event"]))
                self.send_response(200)
                self.end_headers()
                self.wfile.write(b'{"code": 0}')

            def log_message(self, *_: object) -> None:
                pass

        super().__init__((address, 0), Handler)
        self.received = received
        threading.Thread(target=self.serve_forever, daemon=True).start()


@local_only
class Outputs(Scenario):
    """The receivers run on the node, which pods can reach."""

    def setUp(self) -> None:
        super().setUp()
        self.node = SYSTEM.all("pods", release.OPERATOR)[0]["status"]["hostIP"]

    def egress(self, port: int) -> Json:
        return {"from": "correlation", "cidr": f"{self.node}/32", "port": port}

    def send_test_alert(self, tenant: Tenant, output: str) -> None:
        run(SPOOR, "alerts", "test", output, f"--namespace={self.namespace.name}", f"--tenant={tenant.name}")

    def test_a_udp_alert_waits_until_the_network_policy_lets_it_through(self) -> None:
        siem = self.enterContext(socket.socket(type=socket.SOCK_DGRAM))
        siem.bind((self.node, 0))
        port = siem.getsockname()[1]
        correlation = {"outputs": [{"name": "siem", "type": "syslog", "url": f"udp://{self.node}:{port}"}]}
        tenant = self.tenant("acme", correlation=correlation)
        tenant.wait_ready()
        self.assertIn("the output siem", tenant.wait_for("EgressAllowed", "BlockedByNetworkPolicy"))
        self.send_test_alert(tenant, "siem")
        self.assertIn(f"cidr: {self.node}/32, port: {port}", tenant.wait_for("Delivering", "OutputFailing"))

        tenant.apply(correlation=correlation, egress=[self.egress(port)]).wait_for("EgressAllowed", "NothingBlocked")
        rules = self.namespace.get("networkpolicy", "acme-correlation")["spec"]["egress"]
        self.assertIn({"protocol": "UDP", "port": port}, rules[-1]["ports"])
        siem.settimeout(240)
        self.assertIn(b"CEF:0", siem.recv(65536))
        tenant.wait_for("Delivering", "NoOutputFailing")

    def test_a_mandatory_output_outlasts_the_tenants_spec_and_follows_the_providers_secret(self) -> None:
        splunk = self.enterContext(Splunk(self.node))
        self.addCleanup(splunk.shutdown)
        url, token = f"http://{self.node}:{splunk.server_port}", {"secretName": "soc", "key": "token"}
        soc = {"name": "soc", "type": "splunk", "url": url, "token": token}
        defaults = {"correlation": {"outputs": [soc]}, "egress": [self.egress(splunk.server_port)]}
        release.install(tenantDefaults=defaults, policy={"mandatoryOutputs": ["soc"]})
        self.addCleanup(SYSTEM.kubectl, "delete", "secret", "soc", "--ignore-not-found")

        own = {"name": "soc", "type": "syslog", "url": f"tcp://{self.node}:{splunk.server_port}"}
        tenant = self.tenant("acme", correlation={"outputs": [own]}, omitDefaults=[{"list": "egress"}])
        tenant.wait_ready()
        tenant.wait_for("MandatoryOutputs", "SecretMissing")
        self.send_test_alert(tenant, "soc")

        SYSTEM.share_secret("soc", token="first")
        self.assertIn("own-soc", tenant.wait_for("MandatoryOutputs", "SpecOverruled"))
        self.assertEqual(tenant.condition("EgressAllowed")["status"], "True")
        sent_with, alert = wait_until("the alert that waited arrives", lambda: splunk.received)[0]
        self.assertEqual((sent_with, alert["tenant"], alert["namespace"]), ("first", "acme", self.namespace.name))

        # An invalid spec keeps the pods as they are, and must not keep the provider's old token.
        tenant.wait_ready()
        tenant.apply(image={"repository": "busybox"}).wait_for("Ready", "InvalidSpec")
        SYSTEM.share_secret("soc", token="second")

        def uses_the_new_token() -> bool:
            self.send_test_alert(tenant, "soc")
            return splunk.received[-1][0] == "second"

        wait_until("the running pod uses the new token", uses_the_new_token, pause=3)
