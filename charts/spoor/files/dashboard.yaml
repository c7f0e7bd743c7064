# The Grafana dashboard. The chart turns it into JSON.
uid: spoor
title: Spoor
schemaVersion: 39
refresh: 1m
time: {from: now-6h, to: now}
templating:
  list:
    - {name: datasource, type: datasource, query: prometheus}
    - name: tenant
      type: query
      datasource: &source {type: prometheus, uid: "${datasource}"}
      query: label_values(spoor_graph_hosts, tenant)
      refresh: 2
      multi: true
      includeAll: true
      allValue: .+
panels:
  - {title: Tenants, type: stat, datasource: *source, gridPos: {x: 0, "y": 0, w: 6, h: 4},
     targets: [{refId: A, instant: true, expr: 'max(spoor_operator_tenants)'}]}
  - {title: Not ready, type: stat, datasource: *source, gridPos: {x: 6, "y": 0, w: 6, h: 4},
     targets: [{refId: A, instant: true, expr: 'sum(spoor_operator_condition_false{condition="Ready"}) or vector(0)'}]}
  - {title: Blind or partly blind, type: stat, datasource: *source, gridPos: {x: 12, "y": 0, w: 6, h: 4},
     targets: [{refId: A, instant: true, expr: 'sum(max by (tenant_namespace, tenant) (spoor_operator_condition_false{condition=~"ReceivingFlows|SeeingHosts"})) or vector(0)'}]}
  - {title: GPU pods, type: stat, datasource: *source, gridPos: {x: 18, "y": 0, w: 6, h: 4},
     targets: [{refId: A, instant: true, expr: 'max(spoor_operator_gpu_pods)'}]}
  - {title: "Flows a second", type: timeseries, datasource: *source, gridPos: {x: 0, "y": 4, w: 12, h: 8}, fieldConfig: {defaults: {unit: short}},
     targets: [{refId: A, legendFormat: "{{namespace}}/{{tenant}}", expr: 'sum by (namespace, tenant) (rate(spoor_graph_flows_total{tenant=~"$tenant"}[$__rate_interval]))'}]}
  - {title: "Alerts an hour", type: timeseries, datasource: *source, gridPos: {x: 12, "y": 4, w: 12, h: 8}, fieldConfig: {defaults: {unit: short}},
     targets: [{refId: A, legendFormat: "{{namespace}}/{{tenant}}", expr: 'sum by (namespace, tenant) (increase(spoor_correlation_alerts_total{tenant=~"$tenant"}[1h]))'}]}
  - {title: "Hosts", type: timeseries, datasource: *source, gridPos: {x: 0, "y": 12, w: 12, h: 8}, fieldConfig: {defaults: {unit: short}},
     targets: [{refId: A, legendFormat: "{{namespace}}/{{tenant}}", expr: 'sum by (namespace, tenant) (spoor_graph_hosts{tenant=~"$tenant"})'}]}
  - {title: "Unread messages", type: timeseries, datasource: *source, gridPos: {x: 12, "y": 12, w: 12, h: 8}, fieldConfig: {defaults: {unit: short}},
     targets: [{refId: A, legendFormat: "{{namespace}}/{{tenant}}", expr: 'sum by (namespace, tenant) (spoor_graph_backlog_messages{tenant=~"$tenant"})'}]}
  - {title: "Inference latency, 99th percentile", type: timeseries, datasource: *source, gridPos: {x: 0, "y": 20, w: 12, h: 8}, fieldConfig: {defaults: {unit: s}},
     targets: [{refId: A, legendFormat: "{{namespace}}/{{tenant}}", expr: 'histogram_quantile(0.99, sum by (namespace, tenant, le) (rate(spoor_graph_inference_seconds_bucket{tenant=~"$tenant"}[$__rate_interval])))'}]}
  - {title: "Busy inference pods", type: timeseries, datasource: *source, gridPos: {x: 12, "y": 20, w: 12, h: 8}, fieldConfig: {defaults: {unit: short}},
     targets: [{refId: A, legendFormat: "{{namespace}}/{{tenant}}", expr: 'sum by (namespace, tenant) (rate(spoor_inference_busy_seconds_sum{tenant=~"$tenant"}[$__rate_interval]))'}]}
  - {title: "Messages evicted unread, an hour", type: timeseries, datasource: *source, gridPos: {x: 0, "y": 28, w: 12, h: 8}, fieldConfig: {defaults: {unit: short}},
     targets: [{refId: A, legendFormat: "{{namespace}}/{{tenant}}", expr: 'sum by (namespace, tenant) (increase(spoor_bus_evicted_messages_total{tenant=~"$tenant"}[1h]))'}]}
  - {title: "NATS failures a second", type: timeseries, datasource: *source, gridPos: {x: 12, "y": 28, w: 12, h: 8}, fieldConfig: {defaults: {unit: short}},
     targets: [{refId: A, legendFormat: "{{namespace}}/{{tenant}}", expr: 'sum by (namespace, tenant) (rate(spoor_bus_failures_total{tenant=~"$tenant"}[$__rate_interval]))'}]}
