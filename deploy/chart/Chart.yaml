apiVersion: v2
name: usher
description: Kubernetes admission control in one small binary
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.22.0-0"
keywords: [admission, policy, webhook, cel]
