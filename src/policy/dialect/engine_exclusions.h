// policy/dialect/engine_exclusions.h: the requests that another engine, installed with its
// defaults, never shows to its policies. Their authors rely on that, so an installation of usher
// leaves those requests out for the policies of that engine's dialects.
#pragma once

#include "k8s/request.h"

// Each list is of words that are separated by spaces, and may be NULL.
typedef struct {
    const char *engine; // identifies these exclusions in the registration state
    const char *namespaces;
    // The engine also leaves out a Namespace that has this label, and keeps others from setting it.
    // usher has no such guard, so it ignores the label, and `install` warns of Namespaces with it.
    const char *ignored_label;
    const char *user_groups;
    unsigned operations;      // 1 << AdmissionOperation, for each that is left out
    const char *resources;    // in any API group, and with their subresources
    const char *subresources; // each as RESOURCE/SUBRESOURCE
    // If this is set, every subresource that it does not list is left out.
    const char *only_subresources;
} EngineExclusions;

// The exclusions of one of the dialects, or NULL if none has that `engine`.
const EngineExclusions *engine_exclusions_named(Str engine);

bool engine_exclusions_has_namespace(const EngineExclusions *exclusions, Str name);

// `subresource` is empty for the resource itself. Either may be "*", as in a rule, and the result
// is then true only if all that they stand for is left out.
bool engine_exclusions_has_resource(const EngineExclusions *exclusions, Str resource,
                                    Str subresource);

bool engine_exclusions_has_request(const EngineExclusions *exclusions,
                                   const AdmissionRequest *request);
