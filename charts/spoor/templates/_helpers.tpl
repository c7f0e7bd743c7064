{{- define "spoor.name" -}}
{{- ternary .Release.Name (printf "%s-spoor" .Release.Name) (contains "spoor" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end -}}

{{- define "spoor.image" -}}
{{- printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote -}}
{{- end -}}

{{- define "spoor.anyAddress" -}}
{{- ternary "[::]" "0.0.0.0" .Values.ipv6 -}}
{{- end -}}

{{/* These take a list of the root context and a component's name. */}}
{{- define "spoor.selector" -}}
app.kubernetes.io/name: spoor
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "spoor.labels" -}}
{{ include "spoor.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end -}}

{{- define "spoor.metadata" -}}
name: {{ include "spoor.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "spoor.labels" . | nindent 2 }}
{{- end -}}

{{/* A NetworkPolicy peer. */}}
{{- define "spoor.peer" -}}
namespaceSelector:
  matchLabels: {kubernetes.io/metadata.name: {{ (first .).Release.Namespace | quote }}}
podSelector:
  matchLabels: {{- include "spoor.selector" . | nindent 4 }}
{{- end -}}

{{/* What the two kinds of pod share: the restricted profile, placement and spread. */}}
{{- define "spoor.podSpec" -}}
{{- $values := index (first .).Values (last .) -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick $values "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
topologySpreadConstraints:
  {{- range $key := list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ $key }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "spoor.selector" $ | nindent 8 }}
  {{- end }}
{{- end -}}

{{- define "spoor.containerSecurity" -}}
{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end -}}

{{/* The operator's settings. operator/src/config.rs reads them. */}}
{{- define "spoor.config" -}}
{{- $name := include "spoor.name" . -}}
{{- $domain := printf "%s.svc.%s" .Release.Namespace .Values.clusterDomain -}}
{{- $external := .Values.nats.external -}}
{{- $outputs := list -}}
{{- range dig "correlation" "outputs" list .Values.tenantDefaults }}{{ $outputs = append $outputs .name }}{{ end -}}
{{- range .Values.policy.mandatoryOutputs -}}
{{- if not (has . $outputs) }}{{ fail (printf "policy.mandatoryOutputs: tenantDefaults.correlation.outputs has no %s" .) }}{{ end -}}
{{- end -}}
name: {{ quote $name }}
namespace: {{ quote .Release.Namespace }}
anyAddress: {{ include "spoor.anyAddress" . | quote }}
image: {{ mergeOverwrite (deepCopy .Values.image) (dict "tag" (.Values.image.tag | default .Chart.AppVersion)) | toJson }}
{{- range $key := list "clusterDomain" "tenantDefaults" "policy" "outbound" "gpuBudget" "concurrentUpgrades" "statusRefreshSeconds" "certificateSeconds" "collectorAnnotations" "tracing" }}
{{ $key }}: {{ index $.Values $key | toJson }}
{{- end }}
nats:
  {{- if $external.url }}
  url: {{ quote $external.url }}
  streamReplicas: {{ $external.streamReplicas }}
  serverNames: []
  externalCredentials: /etc/spoor/nats
  {{- else }}
  url: tls://{{ $name }}-nats.{{ $domain }}:4222
  streamReplicas: {{ .Values.nats.replicas }}
  serverNames: ["{{ $name }}-nats.{{ $domain }}", "*.{{ $name }}-nats-peers.{{ $domain }}", localhost]
  {{- end }}
networkPolicy:
  enabled: {{ .Values.networkPolicy.enabled }}
  monitors: {{ prepend .Values.networkPolicy.monitors (include "spoor.peer" (list . "operator") | fromYaml) | toJson }}
  apiClients: {{ toJson .Values.networkPolicy.apiClients }}
  egress: {{ concat .Values.networkPolicy.dns .Values.networkPolicy.egress | toJson }}
  {{- if $external.url }}
  {{- if and .Values.networkPolicy.enabled (not $external.egress) }}
  {{- fail "nats.external.egress must say how tenants' pods reach the servers, or their NetworkPolicies would cut them off" }}
  {{- end }}
  nats: {{ toJson $external.egress }}
  {{- else }}
  nats:
    - to: [{{ include "spoor.peer" (list . "nats") | fromYaml | toJson }}]
      ports: [{protocol: TCP, port: 4222}]
  {{- end }}
{{- end -}}
