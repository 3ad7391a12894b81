kind: UserInfo
userInfo: {username: ann, groups: [devs], extra: {scope: [a]}}
roles: ['team:edit']
---
kind: Context
spec: {resources: [{apiVersion: v1, kind: Secret, metadata: {name: s}}], images: [{image: web}]}
---
kind: ClusterResource
spec: {crds: [crd.yaml]}
