#include "source/intact.h"

#include "data/build.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"
#include "source/adopted.h"

#define FIX_OR_REMOVE "correct or remove it; `usher policy list` shows the error"

static bool is_exception(Value document) {
    const PolicyDocumentType *type = policy_document_type_of(document);
    return type && type->is_exception;
}

static bool is_exception_to(const Policy *policy, Value document) {
    Value refs = is_exception(document) ? value_path(document, "spec.policyRefs") : NO_VALUE;
    for (size_t i = 0; i < value_item_count(refs); i++)
        if (str_is(value_text(refs.items[i], "kind"), policy->type->name) &&
            str_eq(value_text(refs.items[i], "name"), object_name(policy->document.value)))
            return true;
    return false;
}

static bool may_hold_exception(Arena *arena, const UsherConfig *config, const PolicySource *source,
                               const Policy *policy) {
    if (source_is_adopted(source->ref))
        return is_exception_to(policy, source->content) &&
               adopted_trusts_namespace(config->namespace_name, &config->adoption,
                                        source->ref.namespace_name);
    NodeVec documents = {0};
    bool may_hold = !source->read(arena, config, source, &documents, &(DiagVec){0}, &(Diag){0});
    for (size_t i = 0; i < documents.len; i++)
        may_hold |= is_exception_to(policy, documents.items[i].value);
    return may_hold;
}

// A kind is unread in a single namespace only if exceptions do not count there.
static bool may_be_exceptions(Arena *arena, const UnreadKind *unread, const Policy *policy) {
    Value own = policy->document.value;
    return unread->namespace_name.len == 0 && str_eq(unread->group, gvk_of(own).group) &&
           (unread->kind.len == 0 ||
            is_exception(value_with(arena, own, STR("kind"), value_string(unread->kind))));
}

static bool fail_for_source(KubeObjectRef source, const char *relation, Diag *diag) {
    diag_set_fix(diag, FIX_OR_REMOVE);
    return diag_fail(diag, NO_SPAN, "the %.*s '%.*s' does not load, and %s", STR_ARG(source.kind),
                     STR_ARG(source.name), relation);
}

bool intact_check(Arena *arena, const CatalogInput *input, const Catalog *catalog,
                  const Policy *policy, Diag *diag) {
    const CatalogSource *own = catalog_source_of(arena, catalog, policy->document);
    if (own && own->is_invalid)
        return fail_for_source(own->source.ref, "is the source of the policy", diag);
    for (size_t i = 0; i < input->sources.len; i++) {
        const PolicySource *source = &input->sources.items[i];
        if (catalog_invalid_source(catalog, source_key(arena, source->ref)) &&
            may_hold_exception(arena, &catalog->config, source, policy))
            return fail_for_source(source->ref, "may be meant to keep some objects", diag);
    }
    const SkippedPolicyVec *skipped = policy_set_skipped(catalog->set);
    for (size_t i = 0; i < skipped->len; i++)
        if (is_exception_to(policy, skipped->items[i].document.value))
            return fail_for_source(kube_object_ref(skipped->items[i].document.value),
                                   "may be meant to keep some objects", diag);
    for (size_t i = 0; i < input->unread.len; i++) {
        if (may_be_exceptions(arena, &input->unread.items[i], policy)) {
            *diag = input->unread.items[i].error;
            return diag_fail(diag, NO_SPAN, "its exceptions are unknown: %s", diag->message);
        }
    }
    return !arena->exhausted || diag_no_memory(diag);
}
