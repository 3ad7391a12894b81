#include "policy/convert/convert.h"

#include "policy/convert/internal.h"

typedef struct {
    Converter converter;
    Conversion *entries;
    MapBuilder indexes; // from the address of a document's members to its entry
} ConversionRun;

static Conversion *entry_of(const ConversionRun *run, Node document) {
    return &run->entries[map_find(&run->indexes, policy_document_address(document)).integer];
}

static void refuse(Conversion *entry, const Diag *cause) {
    entry->outcome = CONVERSION_REFUSED;
    entry->cause = *cause;
    entry->policies.len = 0;
}

static void mark_merged(Conversion *entry) {
    if (entry->outcome == CONVERSION_NO_EFFECT)
        entry->outcome = CONVERSION_MERGED;
}

// A document counts as having no effect until a converted policy turns out to use it.
static Conversion start_entry(Converter *converter, Node document) {
    Conversion entry = {.document = document,
                        .title = policy_document_title(converter->arena, document.value),
                        .outcome = CONVERSION_NO_EFFECT};
    const PolicyDocumentType *type = policy_document_type_of(document.value);
    Node name = node_path(document, "metadata.name");
    diag_set(&entry.cause, name.span, "%s",
             !type                ? "it is not a policy"
             : type->is_exception ? "it names no policy that is converted"
             : type->is_binding   ? "its policy is not among the files"
                                  : "nothing puts it in force");
    if (policy_dialect_of(document.value)->is_in_tree) {
        entry.outcome = CONVERSION_NATIVE;
        map_put(&converter->names, name.value, value_int(1));
    }
    return entry;
}

static void record_exceptions(ConversionRun *run, BoundPolicy bound) {
    for (size_t i = 0; i < bound.binding->exceptions.len; i++) {
        const PolicyException *exception = bound.binding->exceptions.items[i];
        const ConvertedException *converted = convert_exception(&run->converter, exception);
        Conversion *entry = entry_of(run, exception->own.document);
        if (!converted)
            return;
        if (converted->has_expired) {
            entry->cause = converted->cause;
        } else if (bound.policy->type->dialect->is_in_tree) {
            Diag cause = {0};
            (void)policy_unsupported(&cause, exception->refs.span,
                                     "give that policy a matchCondition with the opposite of the "
                                     "exception's conditions",
                                     "it names the native policy '%.*s', which is not rewritten",
                                     STR_ARG(bound.policy->name));
            refuse(entry, &cause);
        } else if (converted->cause.message[0]) {
            refuse(entry, &converted->cause);
        } else {
            mark_merged(entry);
        }
    }
}

static bool check_acts_at_admission(const Policy *policy, Diag *diag) {
    if (policy->kind >= POLICY_ADMISSION_KIND_COUNT)
        return policy_unsupported(diag, NO_SPAN, "keep a controller for it",
                                  "it %s objects, and a native policy only judges requests",
                                  policy->kind == POLICY_GENERATING ? "generates" : "deletes");
    return !policy->skips_admission ||
           policy_unsupported(diag, NO_SPAN, "keep an engine for it, or let it act at admission",
                              "it acts only on stored objects, and a native policy only on "
                              "requests");
}

static void convert_part(ConversionRun *run, BoundPolicy bound) {
    Conversion *entry = entry_of(run, bound.binding->document);
    const PolicyDialect *dialect = bound.policy->type->dialect;
    if (!dialect->convert || entry->outcome == CONVERSION_REFUSED)
        return;
    Diag diag = {0};
    ConvertDraft draft = convert_draft_start(&run->converter, bound, &entry->policies, &diag);
    if (check_acts_at_admission(bound.policy, &diag) && dialect->convert(&draft)) {
        entry->outcome = CONVERSION_PRINTED;
        return;
    }
    diag.code = DIAG_UNSUPPORTED;
    if (!diag.span.source)
        diag.span = entry->cause.span;
    refuse(entry, &diag);
}

// This runs once all parts are converted, because any of them can refuse the whole document.
static void record_uses(ConversionRun *run, BoundPolicy bound) {
    ConversionOutcome outcome = entry_of(run, bound.binding->document)->outcome;
    if (outcome == CONVERSION_REFUSED) {
        Conversion *entry = entry_of(run, bound.policy->document);
        if (entry->outcome == CONVERSION_NO_EFFECT)
            diag_set(&entry->cause, entry->cause.span, "nothing that uses it can be converted");
        return;
    }
    mark_merged(entry_of(run, bound.policy->document));
    record_exceptions(run, bound);
}

static void for_each_bound(ConversionRun *run, const PolicySet *set,
                           void (*visit)(ConversionRun *run, BoundPolicy bound)) {
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        for (size_t j = 0; j < policy->binding_count && !run->converter.arena->exhausted; j++)
            visit(run, (BoundPolicy){policy, &policy->bindings[j]});
    }
}

bool convert_documents(Arena *arena, const NodeVec *documents, const PolicySet *set,
                       const ConvertOptions *options, ConversionVec *out, Diag *diag) {
    ConversionRun run = {
        .converter = {.arena = arena,
                      .options = options,
                      .names.arena = arena,
                      .exceptions.arena = arena},
        .indexes.arena = arena,
    };
    if (!export_read_selectors(arena, &options->policy, &run.converter.selectors, diag))
        return false;
    for (size_t i = 0; i < documents->len; i++) {
        map_put(&run.indexes, policy_document_address(documents->items[i]),
                value_int((int64_t)out->len));
        (void)VEC_PUSH(arena, out, start_entry(&run.converter, documents->items[i]));
    }
    if (arena->exhausted)
        return diag_no_memory(diag);
    run.entries = out->items;
    const SkippedPolicyVec *skipped = policy_set_skipped(set);
    for (size_t i = 0; i < skipped->len; i++)
        refuse(entry_of(&run, skipped->items[i].document), &skipped->items[i].cause);
    for_each_bound(&run, set, convert_part);
    for_each_bound(&run, set, record_uses);
    return !arena->exhausted || diag_no_memory(diag);
}
