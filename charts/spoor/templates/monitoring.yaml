{{- define "spoor.monitoringMetadata" -}}
{{ include "spoor.metadata" (list . "monitoring") }}
{{- with .Values.monitoring.labels }}
{{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- if .Values.monitoring.podMonitor }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.monitors) }}
{{- fail "monitoring.podMonitor needs networkPolicy.monitors to name Prometheus, or the NetworkPolicies would keep it out" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "spoor.monitoringMetadata" . | nindent 2 }}
spec:
  namespaceSelector: {any: true}
  selector:
    matchLabels: {app.kubernetes.io/name: spoor}
  podMetricsEndpoints:
    - port: monitor
      # The operator's own series carry the tenant that they are about.
      honorLabels: true
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_label_spoor_dev_tenant], targetLabel: tenant}
        - {sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], targetLabel: component}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "spoor.monitoringMetadata" . | nindent 2 }}
spec: {{- .Files.Get "files/rules.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "spoor.monitoringMetadata" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  spoor.json: {{ .Files.Get "files/dashboard.yaml" | fromYaml | toJson | quote }}
{{- end }}
