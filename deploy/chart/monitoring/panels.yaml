# The panels of the Grafana dashboard, which templates/monitoring.yaml lays out. SERVER and
# CONTROLLER are as in alerts.yaml, and RATE is Grafana's interval for rates.
- title: Reviews, by verdict
  unit: reqps
  expr: sum by (verdict) (rate(usher_reviews_total{SERVER}[RATE]))
  legend: "{{verdict}}"
- title: Time for a review, 99th percentile
  unit: s
  expr: >-
    histogram_quantile(0.99,
      sum by (le, route) (rate(usher_review_duration_seconds_bucket{SERVER}[RATE])))
  legend: "{{route}}"
- title: Denials, by policy
  unit: reqps
  expr: topk(10, sum by (policy) (rate(usher_policy_results_total{SERVER,result="denied"}[RATE])))
  legend: "{{policy}}"
- title: Warnings, mutations and exceptions, by policy
  unit: reqps
  expr: >-
    topk(10, sum by (policy, result)
      (rate(usher_policy_results_total{SERVER,result=~"warned|mutated|excepted"}[RATE])))
  legend: "{{policy}}: {{result}}"
- title: Evaluation errors, by policy
  unit: reqps
  expr: topk(10, sum by (policy) (rate(usher_policy_errors_total{SERVER}[RATE])))
  legend: "{{policy}}"
- title: Memory in caches, by kind
  unit: bytes
  expr: max by (kind) (usher_cache_bytes{SERVER})
  legend: "{{kind}}"
- title: Results in the reports
  unit: short
  expr: max by (result) (usher_report_results{CONTROLLER})
  legend: "{{result}}"
- title: Objects created, changed and deleted
  unit: ops
  expr: topk(10, sum by (policy, action) (rate(usher_controller_actions_total{CONTROLLER}[RATE])))
  legend: "{{policy}}: {{action}}"
- title: Problems in background work, by policy
  unit: short
  expr: max by (policy) (usher_controller_problems{CONTROLLER})
  legend: "{{policy}}"
- title: Work that waits, by reconciler
  unit: short
  expr: max by (reconciler) (usher_controller_queue_depth{CONTROLLER})
  legend: "{{reconciler}}"
