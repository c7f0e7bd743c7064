{{- $operator := list . "operator" -}}
{{- $name := include "spoor.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "spoor.metadata" $operator | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-operator
  labels: {{- include "spoor.labels" $operator | nindent 4 }}
rules:
  - {apiGroups: [spoor.dev], resources: [tenantdetectors], verbs: [list, watch]}
  - {apiGroups: [spoor.dev], resources: [tenantdetectors/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  # The operator never deletes a claim, but changing an object's owner takes the right to.
  - {apiGroups: [""], resources: [secrets, services, persistentvolumeclaims], verbs: &manage [get, list, watch, create, patch, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: *manage}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies, ingresses], verbs: *manage}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: *manage}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "spoor.metadata" $operator | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, patch]}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}-operator
  {{- if eq $kind "Role" }}
  namespace: {{ quote $.Release.Namespace }}
  {{- end }}
  labels: {{- include "spoor.labels" $operator | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}-operator}
subjects: [{kind: ServiceAccount, name: {{ $name }}-operator, namespace: {{ quote $.Release.Namespace }}}]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-tenant-viewer
  labels:
    {{- include "spoor.labels" $operator | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [spoor.dev], resources: [tenantdetectors], verbs: [get, list, watch]}
---
# Not part of the built-in edit role: a tenant takes storage and GPUs that all namespaces share, so bind it on purpose.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-tenant-editor
  labels: {{- include "spoor.labels" $operator | nindent 4 }}
rules:
  - {apiGroups: [spoor.dev], resources: [tenantdetectors, tenantdetectors/scale], verbs: [get, list, watch, create, update, patch, delete]}
