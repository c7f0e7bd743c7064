apiVersion: v2
name: spoor
description: The Spoor operator and NATS JetStream. Each TenantDetector then becomes a private intrusion detector.
type: application
version: 0.2.0-dev
appVersion: 0.2.0-dev
kubeVersion: ">=1.31.0-0"
keywords: [security, intrusion-detection, netflow, operator]
