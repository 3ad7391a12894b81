#include "policy/dialect/kyverno/legacy/legacy.h"

static bool claims(Gvk kind) {
    return str_is(kind.group, "kyverno.io");
}

static bool read_document(PolicyReader *reader, Node document) {
    return policy_unsupported(reader->diag, node_field(document, "kind").span, "",
                              "usher does not run this kind");
}

const PolicyDialect kyverno_legacy_dialect = {
    .engine = "Kyverno", .claims = claims, .read = read_document};
