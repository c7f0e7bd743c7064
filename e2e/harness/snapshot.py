"""A tenant's objects, without what differs between any two tenants of the same name."""

import json

from harness.kube import Json, wait_until
from harness.tenant import Tenant

# Chosen by the cluster, or derived from the tenant's UID.
INCIDENTAL = {"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"}
INCIDENTAL |= {"spoor.dev/credentials", "spoor.dev/template", "spoor.dev/inputs", "deployment.kubernetes.io/revision"}


def snapshot(tenant: Tenant) -> dict[str, Json]:
    """Waits until the operator has acted on the present spec."""
    wait_until(f"the operator has seen {tenant.name}'s spec", tenant.status, pause=0.1)
    uid = tenant.namespace.get("td", tenant.name)["metadata"]["uid"]
    objects = {}
    for found in tenant.objects():
        if found["metadata"]["labels"]["spoor.dev/tenant-uid"] == uid:
            kept = {key: found["metadata"].get(key) for key in ("name", "labels", "annotations", "ownerReferences")}
            text = json.dumps(kept | {"spec": found.get("spec"), "keys": sorted(found.get("data", []))})
            plain = json.loads(text.replace(uid, "UID").replace(uid[:8], "UID"), object_hook=_essentials)
            objects[f"{found['kind']}/{plain['name']}"] = plain
    return objects


def _essentials(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if key not in INCIDENTAL and value not in (None, {})}
