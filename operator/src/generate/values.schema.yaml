# The chart's values, but for tenantDefaults, which come from the CRD. values.yaml says what each one means.
$schema: http://json-schema.org/draft-07/schema#
type: object
properties:
  global: {type: object}
  image:
    type: object
    properties:
      repository: &name {type: string, minLength: 1}
      tag: &text {type: string}
      pullPolicy: &pull {enum: [Always, IfNotPresent, Never]}
  imagePullSecrets: &names {type: array, items: *name}
  clusterDomain: *name
  ipv6: &flag {type: boolean}
  certificateSeconds: {type: integer, minimum: 30}
  gpuBudget: {type: [integer, "null"], minimum: 0}
  concurrentUpgrades: &count {type: integer, minimum: 1}
  statusRefreshSeconds: *count
  collectorAnnotations: &map {type: object, additionalProperties: *text}
  outbound:
    type: object
    properties: {allow: *names, deny: *names}
  policy:
    type: object
    properties:
      imageRepositories: *names
      priorityClasses: *names
      ingressDomains: *names
      mandatoryOutputs: *names
      maxBufferMiB: {type: integer, minimum: 8}
  operator:
    type: object
    properties:
      replicas: {type: integer, minimum: 0}
      logLevel: {enum: [error, warn, info, debug]}
      resources: &object {type: object}
      nodeSelector: *map
      tolerations: &objects {type: array, items: *object}
      priorityClassName: *text
  nats:
    type: object
    properties:
      replicas: {enum: [1, 3]}
      image:
        type: object
        properties: {repository: *name, tag: *name, pullPolicy: *pull}
      storage:
        type: object
        properties: {sizeGiB: *count, className: *text}
      resources: *object
      nodeSelector: *map
      tolerations: *objects
      priorityClassName: *text
      external:
        type: object
        properties:
          url: *text
          secretName: *text
          streamReplicas: {enum: [1, 3, 5]}
          egress: *objects
  networkPolicy:
    type: object
    properties:
      enabled: *flag
      monitors: *objects
      apiClients: *objects
      dns: *objects
      egress: *objects
  tracing:
    type: object
    properties:
      endpoint: {type: string, pattern: "^(http://.+)?$"}
      sampleRatio: {type: number, minimum: 0, maximum: 1}
  monitoring:
    type: object
    properties:
      podMonitor: *flag
      rules: *flag
      dashboard: *flag
      labels: *map
