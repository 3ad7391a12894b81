# usher does not run this one, because it uses a pattern and not CEL.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: require-limits
spec:
  rules:
  - name: memory
    match:
      any:
      - resources:
          kinds: [Pod]
    validate:
      message: every container needs a memory limit
      pattern:
        spec:
          containers:
          - resources:
              limits:
                memory: "?*"
