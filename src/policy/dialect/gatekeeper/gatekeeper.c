#include "policy/dialect/gatekeeper/gatekeeper.h"

static bool claims(Gvk kind) {
    return str_has_suffix(kind.group, STR(".gatekeeper.sh"));
}

static bool read_document(PolicyReader *reader, Node document) {
    return policy_unsupported(reader->diag, node_field(document, "kind").span, "",
                              "usher does not run this kind");
}

const PolicyDialect gatekeeper_dialect = {
    .engine = "Gatekeeper", .claims = claims, .read = read_document};
