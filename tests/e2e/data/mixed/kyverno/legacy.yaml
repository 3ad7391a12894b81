apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: team-label}
spec:
  validationFailureAction: Enforce
  rules:
    - name: accounts-and-widgets
      match:
        any:
          - resources:
              kinds: [ServiceAccount, Widget]
              names: [app-*]
              operations: [CREATE]
      validate:
        cel:
          expressions:
            - {expression: "object.metadata.?labels.team.hasValue()", message: it needs a team}
