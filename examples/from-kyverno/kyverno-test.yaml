apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: pod-rules
policies:
- policies/require-team.yaml
- policies/no-host-network.yaml
exceptions:
- policies/node-agent.yaml
resources:
- pods.yaml
results:
- {policy: require-team, resources: [monitoring/agent], result: pass}
- {policy: require-team, resources: [shop/web], result: fail}
- {policy: no-host-network, rule: host-network, resources: [monitoring/agent], result: skip}
- {policy: no-host-network, rule: host-network, resources: [shop/debug], result: fail}
