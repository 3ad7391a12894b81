apiVersion: policies.kyverno.io/v1
kind: ImageValidatingPolicy
metadata: {name: signed}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [pods]}]
  matchImageReferences: [{glob: '{docker.io,r[0-9].io}/*:v?'}, {expression: "ref.contains('a')"}]
  credentials: {secrets: [pull], providers: [default]}
  validationConfigurations: {mutateDigest: true, verifyDigest: false, required: true}
  images: [{name: more, expression: "object.spec.containers.map(c, c.image + '-debug')"}]
  attestors:
    - name: ci
      cosign:
        keyless: {identities: [{subjectExpression: object.metadata.name, issuerRegExp: '^https:'}]}
        source: {repository: r1.io/signatures, tagPrefix: a-, PullSecrets: [{name: more}]}
        annotations: {team: a}
    - {name: key, cosign: {key: {expression: "'k'"}, ctlog: {insecureIgnoreTlog: true}}}
    - {name: notary, notary: {certs: {expression: "'c'"}}}
  attestations: [{name: sbom, intoto: {type: cyclonedx}}, {name: scan, referrer: {type: a/b}}]
  validations:
    - expression: images.containers.map(i, verifyImageSignatures(i, [attestors.ci])).all(n, n > 0)
    - expression: >-
        images.more.all(i, verifyAttestationSignatures(i, attestations.sbom, [attestors.key]) > 0 &&
        extractPayload(i, attestations.sbom).predicate.a == getImageData(i).digest)
---
apiVersion: policies.kyverno.io/v1
kind: NamespacedImageValidatingPolicy
metadata: {name: all, namespace: team}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ['*'], apiVersions: [v1], operations: [CREATE], resources: ['*']}]
  validationConfigurations: {mutateDigest: false, verifyDigest: false}
  attestors: []
  validations: [{expression: 'true'}]
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {containers: [{name: app, image: 'app:v1'}], initContainers: [{name: i, image: r1.io/b}]}
