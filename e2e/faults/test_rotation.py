"""The HTTP input and the forwarder take up new tokens and certificates while they run."""

import json
import socket
import ssl
import subprocess
import urllib.error
import urllib.request

from analyst.stage import eventually, free_port

from faults.process import Service
from faults.rig import Rig

OLD, NEW = "the-token-that-was-leaked", "the-token-that-replaces-it"


class Rotation(Rig):
    def setUp(self) -> None:
        super().setUp()
        [nats] = self._start_nats(1)
        self.wait_for_nats()
        self.secrets = self.directory / "web"
        self.secrets.mkdir()
        (self.secrets / "token").write_text(OLD)
        self.issue_certificate()
        token, certificate, key = ({"secretName": "web", "key": key} for key in ("token", "certificate", "key"))
        settings = json.dumps({"http": {"token": token, "tls": {"certificate": certificate, "key": key}}})
        self.port = free_port()
        ports = [f"--http=127.0.0.1:{self.port}", "--udp=127.0.0.1:0", f"--nats-url=nats://127.0.0.1:{nats}"]
        self._serve("ingest", "--create-streams=1", *ports, f"--settings={settings}", "--secrets=.")

    def issue_certificate(self) -> None:
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key"]
        names = ["-subj", "/CN=ingest", "-addext", "subjectAltName=IP:127.0.0.1"]
        command = ["openssl", "req", "-x509", *key, *names, "-addext", "basicConstraints=critical,CA:FALSE"]
        subprocess.run([*command, "-out", "certificate"], cwd=self.secrets, check=True, capture_output=True)

    def status_for(self, token: str) -> int:
        """It trusts only the certificate that the file holds now."""
        context = ssl.create_default_context(cafile=self.secrets / "certificate")
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )
        request = urllib.request.Request(f"https://127.0.0.1:{self.port}/v1/health")
        request.add_header("Authorization", f"Bearer {token}")
        try:
            reply = opener.open(request, timeout=60)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return int(reply.status)

    def test_a_withdrawn_token_is_refused_at_once(self) -> None:
        self.assertEqual((self.status_for(OLD), self.status_for(NEW)), (200, 401))
        (self.secrets / "token").write_text(NEW)
        self.assertEqual((self.status_for(OLD), self.status_for(NEW)), (401, 200))
        (self.secrets / "token").unlink()
        self.assertEqual(self.status_for(NEW), 503)

    def test_a_renewed_certificate_is_presented_at_once(self) -> None:
        self.assertEqual(self.status_for(OLD), 200)
        self.issue_certificate()
        self.assertEqual(self.status_for(OLD), 200)
        (self.secrets / "key").write_text("half of a key")
        self.assertEqual(self.status_for(OLD), 200)

    def test_a_forwarder_takes_up_its_corrected_token(self) -> None:
        (self.directory / "token").write_text("a-token-with-a-typing-mistake")
        link = [f"--to=https://127.0.0.1:{self.port}", "--token-file=token", "--ca=web/certificate"]
        udp = f"--udp=127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
        forwarder = self.own(Service(self.directory, "forwarder", "forward", *link, udp, "--spool=spool"))
        eventually("it is refused", lambda: "answered 401" in forwarder.page("status"))
        (self.directory / "token").write_text(OLD)
        eventually("it is admitted", lambda: "answered 401" not in forwarder.page("status"), seconds=40)
