{{- if .Values.networkPolicy.enabled }}
{{- $operator := list . "operator" -}}
{{- $nats := list . "nats" -}}
# Egress stays open, since a policy cannot name the API server in a way that holds on every cluster.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "spoor.metadata" $operator | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "spoor.selector" $operator | nindent 6 }}
  policyTypes: [Ingress]
  {{- with .Values.networkPolicy.monitors }}
  ingress: [{from: {{ toJson . }}, ports: [{protocol: TCP, port: 9090}]}]
  {{- end }}
{{- if not .Values.nats.external.url }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "spoor.metadata" $nats | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "spoor.selector" $nats | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - {{ include "spoor.peer" $operator | fromYaml | toJson }}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/managed-by: spoor-operator}
            matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [ingest, graph, correlation]}]
      ports: [{protocol: TCP, port: 4222}]
    - from: &servers [{{ include "spoor.peer" $nats | fromYaml | toJson }}]
      ports: &routes [{protocol: TCP, port: 6222}]
    {{- with .Values.networkPolicy.monitors }}
    - {from: {{ toJson . }}, ports: [{protocol: TCP, port: 8222}]}
    {{- end }}
  egress:
    - {to: *servers, ports: *routes}
    {{- range .Values.networkPolicy.dns }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
