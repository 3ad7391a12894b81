// source/source.h: a policy source, which is one object in the cluster that holds policies.
//
// The catalog (source/catalog.h), the last good versions, problems and Events all work on sources,
// and do not know what kind of object a source is. source/config_map.h makes sources of ConfigMaps,
// and source/adopted.h of other engines' objects.
#pragma once

#include "kube/object_ref.h"
#include "source/usher_config.h"

typedef struct PolicySource PolicySource;

// Appends the source's policies, bindings and exceptions, not yet compiled, to *out. A failure
// makes the whole source invalid. A reader is pure, and its results may point into the source.
typedef bool PolicySourceReader(Arena *arena, const UsherConfig *config, const PolicySource *source,
                                NodeVec *out, DiagVec *warnings, Diag *diag);

struct PolicySource {
    KubeObjectRef ref;
    Str created_at;         // its creationTimestamp
    bool is_from_installer; // `usher install` or the chart wrote it
    bool is_applied;        // `usher policy apply` made it, so it gives way to any other ConfigMap
    Value content;          // the part of the object that `read` reads
    PolicySourceReader *read;
};

typedef VEC(PolicySource) PolicySourceVec;

// As `created_at`, this makes a source that is yet to be written the youngest. A conflict over a
// document is then reported against it.
#define SOURCE_NOT_YET_CREATED "9999"

// Objects that may hold policies, and that could not be listed. Each of them counts as an invalid
// source, and never as one that was deleted.
typedef struct {
    Str group, kind;      // with no kind, all the kinds of the group
    Str namespace_name;   // empty for all; else the namespace has more than a tenant may have
    KubeObjectRef object; // with a namespace: one of its objects, which gets the Event
    bool is_needed;       // usher would run such objects, and no tenant is the cause
    Diag error;
} UnreadKind;

typedef VEC(UnreadKind) UnreadKindVec;

// An error or a warning about one source. For an UnreadKind, the source may have no name.
typedef struct {
    KubeObjectRef source;
    bool is_error;
    Diag diag;
    // The error may end when another source is written, so it is no reason to refuse this one.
    bool awaits_other_source;
} SourceProblem;

typedef VEC(SourceProblem) SourceProblemVec;

// Stands for the file that a span points at, as the key of a map.
static inline Value span_source_key(Span span) {
    return value_address(span.source);
}

// Whether the source is an engine's own object. The kinds of those all have an API group.
static inline bool source_is_adopted(KubeObjectRef ref) {
    return str_find_char(ref.api_version, '/') != STR_NPOS;
}

static inline bool source_key_is_adopted(Str key) {
    return str_find_char(key, '/') != STR_NPOS;
}

// Tells a source from all others, and stays the same if the object is deleted and created again.
// The registration state stores these keys. All ConfigMaps are in usher's own namespace, so the key
// of a ConfigMap is its name. Other kinds have KIND.GROUP/NAMESPACE/NAME, which is no such name.
static inline Str source_key(Arena *arena, KubeObjectRef ref) {
    if (!source_is_adopted(ref))
        return ref.name;
    return str_format(arena, "%.*s.%.*s/%.*s/%.*s", STR_ARG(ref.kind),
                      STR_ARG(gvk_make(ref.api_version, ref.kind).group),
                      STR_ARG(ref.namespace_name), STR_ARG(ref.name));
}
