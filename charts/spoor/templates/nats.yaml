{{- if not .Values.nats.external.url }}
{{- $nats := list . "nats" -}}
{{- $name := printf "%s-nats" (include "spoor.name" .) -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "spoor.metadata" $nats | nindent 2 }}
data:
  nats.conf: |
    {{- tpl (.Files.Get "files/nats.conf") . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "spoor.metadata" $nats | nindent 2 }}
spec:
  selector: {{- include "spoor.selector" $nats | nindent 4 }}
  ports: [{name: client, port: 4222}]
---
apiVersion: v1
kind: Service
metadata: {{- include "spoor.metadata" (list . "nats-peers") | nindent 2 }}
spec:
  clusterIP: None
  # Servers are ready only once they have found each other.
  publishNotReadyAddresses: true
  selector: {{- include "spoor.selector" $nats | nindent 4 }}
  ports: [{name: cluster, port: 6222}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "spoor.metadata" $nats | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "spoor.selector" $nats | nindent 6 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "spoor.metadata" $nats | nindent 2 }}
spec:
  replicas: {{ .Values.nats.replicas }}
  serviceName: {{ $name }}-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "spoor.selector" $nats | nindent 6 }}
  template:
    metadata:
      labels: {{- include "spoor.labels" $nats | nindent 8 }}
      annotations:
        spoor.dev/config: {{ tpl (.Files.Get "files/nats.conf") . | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      # The reloader signals the server.
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 60
      {{- include "spoor.podSpec" $nats | nindent 6 }}
      containers:
        - name: nats
          image: {{ printf "%s:%s" .Values.nats.image.repository .Values.nats.image.tag | quote }}
          imagePullPolicy: {{ .Values.nats.image.pullPolicy }}
          args: [--config, /etc/nats/nats.conf]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: client, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: health, containerPort: 8222}
          # Not the full check, which one tenant's lagging stream would fail for everybody.
          startupProbe: {httpGet: {path: "/healthz?js-server-only=true", port: health}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 900}
          readinessProbe: {httpGet: {path: "/healthz?js-server-only=true", port: health}, periodSeconds: 10, timeoutSeconds: 10}
          livenessProbe: {httpGet: {path: "/healthz?js-enabled-only=true", port: health}, periodSeconds: 30, timeoutSeconds: 10}
          resources: {{ toJson .Values.nats.resources }}
          securityContext: {{ include "spoor.containerSecurity" . }}
          volumeMounts:
            - &config {name: config, mountPath: /etc/nats, readOnly: true}
            - &pid {name: pid, mountPath: /run/nats}
            - {name: data, mountPath: /data}
        - name: reloader
          image: {{ include "spoor.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [spoor-operator, reload-nats, --directory, /etc/nats, --pid-file, /run/nats/pid]
          resources:
            requests: {cpu: 1m, memory: 8Mi}
            limits: {memory: 64Mi}
          securityContext: {{ include "spoor.containerSecurity" . }}
          volumeMounts: [*config, *pid]
      volumes:
        - {name: pid, emptyDir: {sizeLimit: 1Mi}}
        - name: config
          projected:
            defaultMode: 288
            # The operator writes the Secret.
            sources: [{configMap: {name: {{ $name }}}}, {secret: {name: {{ $name }}}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.nats.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ int .Values.nats.storage.sizeGiB }}Gi}}
{{- end }}
