{{- $operator := list . "operator" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "spoor.metadata" $operator | nindent 2 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  # The old pod gives up its lease as it ends, so the new one need not wait for that to lapse.
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  selector:
    matchLabels: {{- include "spoor.selector" $operator | nindent 6 }}
  template:
    metadata:
      labels: {{- include "spoor.labels" $operator | nindent 8 }}
    spec:
      serviceAccountName: {{ include "spoor.name" . }}-operator
      {{- include "spoor.podSpec" $operator | nindent 6 }}
      containers:
        - name: operator
          image: {{ include "spoor.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [spoor-operator, run]
          env:
            - name: SPOOR_OPERATOR_CONFIG
              {{- /* The kubelet expands $(NAME) in a value, and $$ is how a dollar sign stays one. */}}
              value: {{ include "spoor.config" . | fromYaml | toJson | replace "$" "$$" | quote }}
            - name: SPOOR_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: SPOOR_MONITOR, value: "{{ include "spoor.anyAddress" . }}:9090"}
            - {name: SPOOR_LOG_LEVEL, value: {{ .Values.operator.logLevel }}}
          ports: [{name: monitor, containerPort: 9090}]
          startupProbe: {httpGet: {path: /readyz, port: monitor}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /healthz, port: monitor}, periodSeconds: 20, timeoutSeconds: 10}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .Values.operator.resources }}
          securityContext: {{ include "spoor.containerSecurity" . }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.nats.external.url }}
            - {name: nats, mountPath: /etc/spoor/nats, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 1Mi}}
        {{- if .Values.nats.external.url }}
        - name: nats
          secret:
            secretName: {{ required "nats.external.url needs nats.external.secretName" .Values.nats.external.secretName | quote }}
        {{- end }}
