apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata: {name: team-label}
policies: [policy.yaml]
resources: [fixtures.yaml]
results:
  - {policy: team-label, resources: [plain], result: fail}
