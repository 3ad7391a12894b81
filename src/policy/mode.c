#include "policy/mode.h"

#include "base/suggest.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"

static Node annotation_of(Node document) {
    return node_field(node_path(document, "metadata.annotations"), POLICY_MODE_ANNOTATION);
}

bool policy_document_warns(Value document) {
    return str_is(value_str(object_annotation(document, POLICY_MODE_ANNOTATION)), "warn");
}

// The author of such a document believes that it only warns.
static bool warn_of_near_miss(PolicyReader *reader, Node document) {
    const char *fix = "write the annotation `" POLICY_MODE_ANNOTATION ": warn`";
    Node label = node_field(node_path(document, "metadata.labels"), POLICY_MODE_ANNOTATION);
    if (value_exists(label.value))
        return policy_warn_at(reader, label.key_span, fix,
                              "a label sets no mode, so this is enforced");
    Node annotations = node_path(document, "metadata.annotations");
    for (size_t i = 0; i < value_member_count(annotations.value); i++) {
        Member member = annotations.value.members[i];
        Str key = value_str(member.key);
        if (str_is(value_str(member.value), "warn") && str_has_prefix(key, STR("usher")) &&
            !str_has_suffix(key, STR("/workloads")))
            return policy_warn_at(reader, node_get(annotations, key).key_span, fix,
                                  "usher has no annotation '%.*s', so this is enforced",
                                  STR_ARG(key));
    }
    return true;
}

bool policy_mode_check(PolicyReader *reader, Node document) {
    const PolicyDocumentType *type = policy_document_type_of(document.value);
    Node mode = annotation_of(document);
    if (!type || reader->options->ignores_annotations)
        return true;
    if (!value_exists(mode.value))
        return type->is_exception || warn_of_near_miss(reader, document);
    if (type->is_exception) {
        diag_set_fix(reader->diag, "remove the annotation, or put it on the policy");
        return diag_fail(reader->diag, mode.key_span,
                         "an exception has no warn mode: it excuses whatever it matches");
    }
    Str text = value_str(mode.value);
    if (str_is_one_of(text, "warn enforce"))
        return true;
    Suggestion nearest = {.wrong = text};
    suggest_offer(&nearest, STR("warn"));
    suggest_offer(&nearest, STR("enforce"));
    suggest_as_fix(&nearest, reader->diag);
    return diag_fail(reader->diag, mode.span,
                     POLICY_MODE_ANNOTATION " must be warn or enforce, not '%.*s'", STR_ARG(text));
}

bool policy_mode_bind(PolicyReader *reader, PolicyBinding *binding, const Policy *policy) {
    if (reader->options->ignores_annotations)
        return true;
    Node own = annotation_of(binding->document);
    binding->warn_only = policy_document_warns(binding->document.value) ||
                         policy_document_warns(policy->document.value);
    if (!binding->warn_only || policy->is_copy || !str_is(value_str(own.value), "enforce"))
        return true;
    return policy_warn_at(reader, own.span,
                          "move `warn` from the policy to the bindings that are to warn",
                          "'%.*s' only warns, because its policy '%.*s' is in warn mode",
                          STR_ARG(binding->name), STR_ARG(policy->name));
}
