// k8s/well_known.h: labels and annotations that Kubernetes itself defines.
#pragma once

// The API server gives every Namespace this label, with the Namespace's name as its value.
#define NAMESPACE_NAME_LABEL "kubernetes.io/metadata.name"

// `kubectl apply` keeps a copy of the whole manifest in this annotation, a Secret's data included.
#define LAST_APPLIED_ANNOTATION "kubectl.kubernetes.io/last-applied-configuration"
