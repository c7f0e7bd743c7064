"""The chart's installation, which the scenarios share."""

import json
import os
import tomllib
from pathlib import Path

from harness.kube import Json, Namespace, run, wait_until

ROOT = Path(__file__).parents[2]
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
# As `make chart` packs it for a release.
CHART = ROOT / "dist" / f"spoor-{VERSION}.tgz"
BINARIES = Path(os.environ["SPOOR_E2E_BINARIES"])
SPOOR, PROBE = BINARIES / "spoor", BINARIES / "spoor-probe"

LOCAL = "SPOOR_E2E_IMAGE" not in os.environ
IMAGE = os.environ.get("SPOOR_E2E_IMAGE", "spoor:e2e")
BUSYBOX = "busybox:dev" if LOCAL else "busybox:1.37"

SYSTEM = Namespace("spoor-e2e-system")
OPERATOR, NATS = "app.kubernetes.io/component=operator", "app.kubernetes.io/component=nats"

_installed: Json | None = None


def merged(base: Json, top: Json) -> Json:
    both = {key for key, value in top.items() if isinstance(value, dict) and isinstance(base.get(key), dict)}
    return base | top | {key: merged(base[key], top[key]) for key in both}


def helm(*arguments: str | Path, values: Json) -> str:
    repository, tag = IMAGE.rsplit(":", 1)
    usual: Json = {"image": {"repository": repository, "tag": tag}, "statusRefreshSeconds": 5}
    if LOCAL:
        usual["nats"] = {"image": {"repository": "nats", "tag": "dev"}}
    return run("helm", *arguments, "--values=-", stdin=json.dumps(merged(usual, values)).encode())


def install(**values: object) -> None:
    """Installs or upgrades the chart, unless it already has these values."""
    global _installed
    if values == _installed:
        return
    SYSTEM.create()
    # The data of one server is of no use to three, nor the other way round.
    servers = [each["spec"]["replicas"] for each in SYSTEM.all("statefulsets") if each["spec"]["replicas"]]
    if servers and servers != [merged({"nats": {"replicas": 1}}, values)["nats"]["replicas"]]:
        uninstall()
        SYSTEM.kubectl("delete", "pvc", "--all")
    arguments = ["--namespace", SYSTEM.name, "--wait", "--timeout=10m", "--force-conflicts"]
    helm("upgrade", "--install", "spoor", CHART, *arguments, values=values)
    _installed = values
    if values.get("operator") != {"replicas": 0}:
        current = SYSTEM.get("deployment", "spoor-operator")["spec"]["replicas"]
        wait_until("only the new operator is left", lambda: len(SYSTEM.all("pods", OPERATOR)) == current)
        wait_until("it leads", lambda: operator_metrics().get("spoor_operator_leader"))


def uninstall() -> None:
    global _installed
    run("helm", "uninstall", "spoor", "--namespace", SYSTEM.name, "--wait", "--timeout=3m")
    _installed = None


def leader() -> str:
    return str(SYSTEM.get("lease", "spoor-operator")["spec"].get("holderIdentity"))


def operator_metrics() -> dict[str, float]:
    return SYSTEM.metrics(leader())


def operator_writes() -> dict[str, float]:
    """How many writes the operator has sent, by kind."""
    counters = {name: value for name, value in operator_metrics().items() if name.startswith("spoor_operator_writes")}
    return {name.split('"')[1]: value for name, value in counters.items()}
