openapi: 3.1.0
info:
  title: Spoor
  version: "1"
  description: One tenant's campaigns. A body may have 16 MiB.
paths:
  /api/v1/openapi.json:
    get:
      operationId: getDocument
      summary: This document
      security: []
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/status:
    get:
      operationId: getStatus
      summary: Learning progress, exporters, outputs and feeds
      security: [{read: []}]
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/campaigns:
    get:
      operationId: listCampaigns
      summary: One view of the queue, by priority
      security: [{read: []}]
      parameters:
        - {name: state, in: query, description: Defaults to open., schema: {$ref: "#/components/schemas/State"}}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {items: {items: {$ref: "#/components/schemas/QueueItem"}}}}]}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/campaigns/{id}:
    get:
      operationId: getCampaign
      summary: A campaign or a review item
      security: [{read: []}]
      parameters:
        - {$ref: "#/components/parameters/id"}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {$ref: "#/components/schemas/Campaign"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/campaigns/{id}/verdict:
    put:
      operationId: giveVerdict
      summary: Judge it, and teach the tenant's model
      security: [{triage: []}]
      parameters:
        - {$ref: "#/components/parameters/id"}
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Verdict"}}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {$ref: "#/components/schemas/Campaign"}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: undoVerdict
      summary: Take the verdict back
      security: [{triage: []}]
      parameters:
        - {$ref: "#/components/parameters/id"}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {$ref: "#/components/schemas/Campaign"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/hosts/{address}:
    get:
      operationId: getHost
      summary: What is known of a host
      security: [{read: []}]
      parameters:
        - {name: address, in: path, required: true, schema: {type: string}}
        - {name: site, in: query, schema: {type: integer, default: 0}}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {$ref: "#/components/schemas/HostRecord"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/suppressions:
    get:
      operationId: listSuppressions
      summary: The rules in force, at most 1,000
      security: [{read: []}]
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {items: {items: {$ref: "#/components/schemas/Suppression"}}}}]}}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: suppress
      summary: Add a rule, which also applies to existing campaigns
      security: [{triage: []}]
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Rule"}}
      responses:
        "201":
          description: Done
          content: {application/json: {schema: {type: object, required: [number], properties: {number: {type: integer}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/suppressions/{number}:
    delete:
      operationId: endSuppression
      summary: End a rule now
      security: [{triage: []}]
      parameters:
        - {$ref: "#/components/parameters/number"}
      responses:
        "204":
          description: Done
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/requests:
    get:
      operationId: listRequests
      summary: Containment requests, newest first
      security: [{read: []}]
      parameters:
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {items: {items: {$ref: "#/components/schemas/Request"}}}}]}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/requests/{number}/approve:
    post:
      operationId: approve
      summary: Send a pending request to the SOAR
      security: [{triage: []}]
      parameters:
        - {$ref: "#/components/parameters/number"}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/requests/{number}/reject:
    post:
      operationId: reject
      summary: Drop a pending request
      security: [{triage: []}]
      parameters:
        - {$ref: "#/components/parameters/number"}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/audit:
    get:
      operationId: listAudit
      summary: Who did what, newest first
      security: [{read: []}]
      parameters:
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {items: {items: {$ref: "#/components/schemas/AuditEntry"}}}}]}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/assets:
    get:
      operationId: listAssets
      summary: The assets in the settings, then the uploaded ones
      security: [{read: []}]
      parameters:
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/cursor"}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {allOf: [{$ref: "#/components/schemas/Page"}, {properties: {items: {items: {$ref: "#/components/schemas/Asset"}}}}]}}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: uploadAssets
      summary: Replace the uploaded asset list
      security: [{triage: []}]
      requestBody:
        required: true
        content:
          application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Asset"}}}
          text/csv: {schema: {type: string}}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {type: object, required: [assets], properties: {assets: {type: integer}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/test-alert:
    post:
      operationId: sendTestAlert
      summary: Queue a test alert for one output, or for all
      security: [{triage: []}]
      parameters:
        - {name: output, in: query, schema: {type: string}}
      responses:
        "202":
          description: Done
          content: {application/json: {schema: {type: object, required: [message_id], properties: {message_id: {type: string}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /api/v1/events:
    post:
      operationId: sendEvents
      summary: Send up to 10,000 endpoint and identity events
      security: [{events: []}]
      requestBody:
        required: true
        content:
          application/json: {schema: {oneOf: [{$ref: "#/components/schemas/Event"}, {type: array, items: {$ref: "#/components/schemas/Event"}}]}}
          application/x-ndjson: {schema: {type: string}}
      responses:
        "200":
          description: Done
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}
        "422":
          description: Every event was refused
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}
        default: {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    read: {type: http, scheme: bearer, description: A read or triage token.}
    triage: {type: http, scheme: bearer}
    events: {type: http, scheme: bearer}
  parameters:
    id: {name: id, in: path, required: true, description: The id of a merged campaign still works., schema: {type: string}}
    number: {name: number, in: path, required: true, schema: {type: integer}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
    cursor: {name: cursor, in: query, description: The next of the page before., schema: {type: string}}
  responses:
    Refusal:
      description: 400 for a mistake, 401 with no valid token, 403 with another scope's, 404, or 413
      content: {application/json: {schema: {type: object, required: [error], properties: {error: {type: string}}}}}
  schemas:
    Time: {type: string, format: date-time}
    State: {enum: [open, review, confirmed, dismissed, suppressed]}
    Severity: {enum: [medium, high, critical]}
    Criticality: {enum: [low, normal, high, critical]}
    Event: {anyOf: [{$ref: "#/components/schemas/PlainEvent"}, {$ref: "#/components/schemas/OcsfEvent"}]}
    Page:
      type: object
      required: [items]
      properties:
        items: {type: array}
        next: {type: [string, "null"], description: The cursor of the next page.}
    Host:
      type: object
      required: [site, address]
      properties:
        site: {type: integer}
        address: {type: string}
    AffectedAsset:
      type: object
      required: [host, name, owner, criticality, protected]
      properties:
        host: {$ref: "#/components/schemas/Host"}
        name: {type: string}
        owner: {type: string}
        criticality: {$ref: "#/components/schemas/Criticality"}
        protected: {type: boolean}
    Asset:
      type: object
      required: [range]
      properties:
        range: {type: string}
        site: {type: [integer, "null"]}
        name: {type: string}
        owner: {type: string}
        criticality: {$ref: "#/components/schemas/Criticality"}
        protected: {type: boolean}
    QueueItem:
      type: object
      required: [id, tenant, state, priority, severity, score, raised, updated, assets, stages, actors, summary]
      properties:
        id: {type: string}
        tenant: {type: string}
        state: {$ref: "#/components/schemas/State"}
        priority: {type: integer}
        severity: {$ref: "#/components/schemas/Severity"}
        score: {type: number}
        raised: {$ref: "#/components/schemas/Time"}
        updated: {$ref: "#/components/schemas/Time"}
        assets: {type: array, items: {$ref: "#/components/schemas/AffectedAsset"}}
        stages: {type: array, items: {type: string}}
        actors: {type: array, items: {type: string}}
        summary: {type: string}
    Campaign:
      type: object
      required: [id, revision, tenant, state, priority, severity, score, raised, time, suppressed_until, hosts, assets, users, stages, techniques, actors, summary, actions, merged, evidence, signals, malware, requests, audit]
      properties:
        id: {type: string}
        revision: {type: integer}
        tenant: {type: string}
        state: {$ref: "#/components/schemas/State"}
        priority: {type: integer}
        severity: {$ref: "#/components/schemas/Severity"}
        score: {type: number}
        raised: {$ref: "#/components/schemas/Time"}
        time: {$ref: "#/components/schemas/Time"}
        suppressed_until: {type: [string, "null"]}
        hosts: {type: array, items: {type: string}}
        assets: {type: array, items: {$ref: "#/components/schemas/AffectedAsset"}}
        users: {type: array, items: {$ref: "#/components/schemas/User"}}
        stages: {type: array, items: {type: string}}
        techniques: {type: array, items: {type: string}}
        actors: {type: array, items: {type: string}}
        summary: {type: string}
        actions: {type: array, items: {type: string}}
        merged: {type: array, items: {type: string}}
        evidence: {type: array, items: {$ref: "#/components/schemas/Evidence"}}
        signals: {type: array, items: {$ref: "#/components/schemas/Signal"}}
        malware: {type: array, items: {$ref: "#/components/schemas/Attribution"}}
        requests: {type: array, items: {$ref: "#/components/schemas/Request"}}
        audit: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
    User:
      type: object
      required: [user, host]
      properties:
        user: {type: string}
        host: {$ref: "#/components/schemas/Host"}
    Evidence:
      type: object
      required: [time, behaviour, technique, description, client, server, proto, port, shared_peer, probability, attention, reasons, flows]
      properties:
        time: {$ref: "#/components/schemas/Time"}
        behaviour: {type: string}
        technique: {type: string}
        description: {type: string}
        client: {$ref: "#/components/schemas/Host"}
        server: {$ref: "#/components/schemas/Host"}
        proto: {type: integer}
        port: {type: [integer, "null"]}
        shared_peer: {type: boolean}
        probability: {type: number}
        attention: {type: number}
        reasons: {type: array, items: {$ref: "#/components/schemas/Reason"}}
        flows: {type: array, items: {type: object}}
    Reason:
      type: object
      required: [feature, observed, usual, weight]
      properties:
        feature: {type: string}
        observed: {type: string}
        usual: {type: string}
        weight: {type: number}
    Signal:
      type: object
      required: [id, time, host, kind, source, description, confidence, stages, techniques, user, peer, port, shared_peer, hashes, actors, threats]
      properties:
        id: {type: string}
        time: {$ref: "#/components/schemas/Time"}
        host: {$ref: "#/components/schemas/Host"}
        kind: {enum: [endpoint, identity, intelligence]}
        source: {type: string}
        description: {type: string}
        confidence: {type: number}
        stages: {type: array, items: {type: string}}
        techniques: {type: array, items: {type: string}}
        user: {type: [string, "null"]}
        peer: {type: [string, "null"]}
        port: {type: [integer, "null"]}
        shared_peer: {type: boolean}
        hashes: {type: array, items: {type: string}}
        actors: {type: array, items: {type: string}}
        threats: {type: array, items: {type: string}}
        file: {$ref: "#/components/schemas/Attribution", description: "In a host's signals. A campaign has it under `malware`."}
    Platforms: {type: array, items: {enum: [windows, linux, android, macos]}}
    Attribution:
      type: object
      required: [sha256, candidates, group, risk, priority, anomaly, platforms, family, trace, cves]
      properties:
        sha256: {type: string}
        candidates:
          type: array
          items: {type: object, required: [group, probability], properties: {group: {type: string}, probability: {type: number}}}
        group: {type: [string, "null"], description: Null when the model abstains.}
        risk: {type: number}
        priority: {enum: [low, high, urgent]}
        anomaly: {type: number}
        platforms: {$ref: "#/components/schemas/Platforms"}
        family: {type: [string, "null"]}
        trace:
          type: object
          required: [family, group]
          properties: {family: {$ref: "#/components/schemas/Platforms"}, group: {$ref: "#/components/schemas/Platforms"}}
        cves: {type: array, items: {type: string}}
        explanation:
          type: object
          description: SHAP values of the probability of `group`. They add up to `prediction` less `base`.
          required: [group, base, prediction, exact, contributions, nearest]
          properties:
            group: {type: string}
            base: {type: number}
            prediction: {type: number}
            exact: {type: boolean}
            contributions:
              type: array
              items:
                type: object
                required: [relation, evidence, value]
                properties: {relation: {type: string}, evidence: {type: string}, value: {type: number}}
            nearest:
              type: array
              items:
                type: object
                required: [sha256, group, similarity]
                properties: {sha256: {type: string}, group: {type: [string, "null"]}, similarity: {type: number}}
    Verdict:
      type: object
      required: [judgement]
      properties:
        judgement: {enum: [true-positive, false-positive]}
        note: {type: string}
    HostRecord:
      type: object
      required: [asset, campaigns, users, signals]
      properties:
        asset: {$ref: "#/components/schemas/AffectedAsset"}
        campaigns: {type: array, items: {$ref: "#/components/schemas/QueueItem"}}
        users: {type: array, items: {type: string}}
        signals: {type: array, items: {$ref: "#/components/schemas/Signal"}}
        graph: {type: [object, "null"], description: Habits and contacts. Null for a host that the graph does not know.}
        problem: {type: string, description: Why the graph did not answer.}
    Rule:
      type: object
      required: [reason, expires]
      properties:
        reason: {type: string}
        expires: {$ref: "#/components/schemas/Time"}
        host: {type: [string, "null"]}
        peer: {type: [string, "null"]}
        port: {type: [integer, "null"]}
        behaviour: {type: [string, "null"]}
    Suppression:
      type: object
      required: [number, author, rule]
      properties:
        number: {type: integer}
        author: {type: string}
        rule: {$ref: "#/components/schemas/Rule"}
    Request:
      type: object
      required: [number, tenant, campaign, time, action, target, site, severity, reason, state, decided_by]
      properties:
        number: {type: integer}
        tenant: {type: string}
        campaign: {type: string}
        time: {$ref: "#/components/schemas/Time"}
        action: {enum: [isolate-host, reset-credential, block-address]}
        target: {type: string}
        site: {type: integer}
        severity: {$ref: "#/components/schemas/Severity"}
        reason: {type: string}
        state: {enum: [dry-run, protected, pending, approved, sent, rejected, cancelled]}
        decided_by: {type: [string, "null"]}
    AuditEntry:
      type: object
      required: [number, time, actor, subject, act]
      properties:
        number: {type: integer}
        time: {$ref: "#/components/schemas/Time"}
        actor: {type: string}
        subject: {type: string}
        act: {type: string}
    PlainEvent:
      type: object
      required: [type, host]
      properties:
        type: {enum: [endpoint, identity, logon, lease]}
        time: {$ref: "#/components/schemas/Time"}
        host: {type: string}
        site: {type: integer}
        user: {type: string}
        machine: {type: string}
        source: {type: string}
        description: {type: string}
        confidence: {type: number, minimum: 0, maximum: 1, default: 0.7}
        tactics: {type: array, items: {type: string}}
        techniques: {type: array, items: {type: string}}
        hashes: {type: array, items: {type: string}}
    OcsfEvent:
      type: object
      required: [class_uid, time]
      properties:
        class_uid: {type: integer}
        time: {type: integer}
    Receipt:
      type: object
      required: [accepted, ignored, refused, problems]
      properties:
        accepted: {type: integer}
        ignored: {type: integer}
        refused: {type: integer}
        problems: {type: array, items: {type: string}}
    Health:
      type: object
      required: [count, last_success, problem]
      properties:
        count: {type: integer}
        last_success: {type: [string, "null"]}
        problem: {type: [string, "null"]}
    Status:
      type: object
      required: [tenant, detector, collectors, problems, campaigns, outputs, feeds]
      properties:
        tenant: {type: string}
        detector: {type: [object, "null"]}
        collectors: {type: array, items: {type: object}}
        problems: {type: array, items: {type: string}}
        campaigns: {type: object, additionalProperties: {type: integer}}
        outputs: {type: object, additionalProperties: {$ref: "#/components/schemas/Health"}}
        feeds: {type: object, additionalProperties: {$ref: "#/components/schemas/Health"}}
