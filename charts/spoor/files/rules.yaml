groups:
  - name: spoor
    rules:
      - alert: SpoorOperatorDown
        expr: absent(spoor_operator_leader == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No Spoor operator is leading. Detection goes on, but nothing scales and certificates are not renewed."
      - alert: SpoorNatsUnreachable
        expr: spoor_operator_nats_connected == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The operator cannot reach NATS, so no tenant is likely to be detecting."
      - alert: SpoorTenantNotReady
        expr: spoor_operator_condition_false{condition="Ready"} == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.tenant_namespace }}/{{ $labels.tenant }} is not protected. Its Ready condition says why."
      - alert: SpoorTenantReceivesNoFlows
        expr: spoor_operator_condition_false{condition="ReceivingFlows"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant_namespace }}/{{ $labels.tenant }} receives no flows. Its ReceivingFlows condition says why."
      - alert: SpoorTenantNotKeepingUp
        expr: spoor_operator_condition_false{condition="KeepingUp"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant_namespace }}/{{ $labels.tenant }} lost messages to its quota, or its volume is failing. Its KeepingUp condition says which."
      - alert: SpoorTenantWaitsForGpu
        expr: spoor_operator_condition_false{condition="GpuGranted"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant_namespace }}/{{ $labels.tenant }} has fewer GPU pods than its load calls for."
      - alert: SpoorUpgradeStuck
        expr: spoor_operator_condition_false{condition="UpToDate"} == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant_namespace }}/{{ $labels.tenant }} has not finished its upgrade."
      - alert: SpoorCheckpointsFailing
        expr: increase(spoor_graph_checkpoint_failures_total[15m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.tenant }} cannot save what it learns. Its volume may be full."
      - alert: SpoorAlertsUndelivered
        expr: spoor_correlation_outbox_messages > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.tenant }} cannot deliver to {{ $labels.output }}. `spoor status` says why."
      - alert: SpoorFeedFailing
        expr: spoor_correlation_feed_failing == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.tenant }} is using an old copy of the feed {{ $labels.feed }}."
