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
          summary: "{{ $labels.tenant_namespace }}/{{ $labels.tenant }} receives no flows from one or all of its sources. Its ReceivingFlows condition says which, and why."
      - alert: SpoorTenantLeavesFlowsUnscored
        expr: spoor_operator_condition_false{condition="SeeingHosts"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant_namespace }}/{{ $labels.tenant }} has flows that belong to none of its hosts. Its SeeingHosts condition says what to add to detection.internal."
      - alert: SpoorTenantMostlyBlind
        expr: spoor_graph_unscored_ratio > 0.5
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.tenant }} scores less than half of its flows. Correct its detection.internal."
      - alert: SpoorTenantNotReporting
        expr: max by (tenant_namespace, tenant) (spoor_operator_condition_unknown{condition=~"ReceivingFlows|KeepingUp|Delivering"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The operator cannot read the reports of {{ $labels.tenant_namespace }}/{{ $labels.tenant }}, so it cannot tell whether that tenant is blind."
      - alert: SpoorTenantHostTaken
        expr: spoor_operator_condition_false{condition="Published"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant_namespace }}/{{ $labels.tenant }} asks for an Ingress host that another tenant holds."
      - alert: SpoorTenantEgressBlocked
        expr: spoor_operator_condition_false{condition="EgressAllowed"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant_namespace }}/{{ $labels.tenant }} has an output, feed or broker that its NetworkPolicy blocks. Its EgressAllowed condition names it."
      - alert: SpoorTenantOutputFailing
        expr: spoor_operator_condition_false{condition="Delivering"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant_namespace }}/{{ $labels.tenant }} has an output that fails. Its Delivering condition says why."
      - alert: SpoorMandatoryOutputs
        expr: spoor_operator_condition_false{condition="MandatoryOutputs"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant_namespace }}/{{ $labels.tenant }} contradicts a mandatory output, or a Secret of one is missing. Its MandatoryOutputs condition says which."
      - alert: SpoorTenantNotKeepingUp
        expr: spoor_operator_condition_false{condition="KeepingUp"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant_namespace }}/{{ $labels.tenant }} has lost or set aside messages, or its volume is failing. Its KeepingUp condition says which."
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
