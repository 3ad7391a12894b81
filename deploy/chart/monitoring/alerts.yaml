# Prometheus's rules. templates/monitoring.yaml replaces SERVER and CONTROLLER with the labels that
# select an installation's pods, and leaves out the second group if there is no controller.
groups:
  - name: usher
    rules:
      - alert: UsherDown
        expr: absent(up{SERVER} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of usher answers Prometheus.
          description: >-
            If the API server cannot reach usher either, it refuses every write that a fail-closed
            policy matches. Run `usher doctor`.
      - alert: UsherFailingRequests
        expr: sum(rate(usher_http_requests_total{SERVER,route=~"mutate|validate",code=~"5.."}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: usher answers some reviews with an error.
          description: Those writes are refused if their policy fails closed. usher's log has the cause.
      - alert: UsherSlow
        expr: >-
          histogram_quantile(0.99,
            sum by (le) (rate(usher_review_duration_seconds_bucket{SERVER}[5m]))) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One review in a hundred takes over 250 ms.
          description: Look for a throttled CPU, a slow API server, or a policy that lists many objects.
      - alert: UsherPolicyNotRegistered
        expr: min(usher_registration_complete{SERVER}) == 0 or max(usher_replica_behind{SERVER}) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Some policy is not in force as it is written.
          description: "`usher policy list` says which, and why."
      - alert: UsherPolicyInvalid
        expr: max(usher_broken_configmaps{SERVER}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A policy has an error, and runs in its last good version or not at all.
          description: "`usher policy list` shows the error."
      - alert: UsherPolicyErrors
        expr: sum by (policy) (rate(usher_policy_errors_total{SERVER}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.policy }} keeps failing to evaluate.
          description: Its failurePolicy decides those requests. `usher audit` may find such an object.
      - alert: UsherCacheNotCurrent
        expr: max by (kind, state) (usher_cache_state{SERVER,state=~"failing|forbidden"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The cache of {{ $labels.kind }} is {{ $labels.state }}.
          description: Policies read old objects of that kind, or none. usher's log has the cause.
      - alert: UsherCertificateExpiring
        expr: min(usher_certificate_expiry_timestamp_seconds{SERVER}) - time() < 3 * 86400
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: usher's certificate ends within three days, and has not been renewed.
          description: The API server will then be unable to call usher. Run `usher doctor`.

  - name: usher-controller
    rules:
      - alert: UsherControllerHasNoLeader
        expr: absent(usher_controller_leader{CONTROLLER} == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No controller of usher holds the Lease.
          description: Nothing is reported, generated or cleaned up. Admission is not affected.
      - alert: UsherBackgroundWorkFailing
        expr: max by (policy) (usher_controller_problems{CONTROLLER}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Background work fails for {{ or $labels.policy "the TTL label or the reports" }}.
          description: "`usher policy list` and the controller's Events say why."
      - alert: UsherReportsIncomplete
        expr: max(usher_reports_ready{CONTROLLER}) == 0 or max(usher_report_unchecked_kinds{CONTROLLER}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The policy reports are missing, or leave some kinds out.
          description: The controller's log names the CRD or the permission that is missing.
