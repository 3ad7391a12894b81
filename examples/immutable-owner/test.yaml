apiVersion: usher.internal/v1
kind: PolicyTest
defaults:
  user: {username: developer, groups: [developers]}
  object:
    apiVersion: v1
    kind: Namespace
    metadata:
      name: shop
      labels: {example.com/owner: checkout}
tests:
  - name: another label may change
    update: {metadata.labels.tier: gold}
    expect: {allowed: true}

  - name: the owner may not change
    update: &handover
      metadata.labels["example.com/owner"]: search
    expect:
      message: the label example.com/owner must stay checkout; ask platform-admins to change it

  - name: nor through a subresource
    subresource: status
    update: *handover
    expect: {allowed: false}

  - name: nor may it be removed
    update: {metadata.labels: null}
    expect: {messageContains: must stay checkout}

  - name: a namespace with no owner may get one
    set: {metadata.labels: null}
    update: *handover
    expect: {allowed: true}

  - name: an administrator may hand it over
    user: {username: operator, groups: [platform-admins]}
    update: *handover
    expect: {matched: false}
