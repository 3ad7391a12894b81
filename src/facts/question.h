// facts/question.h: what a view can ask the control thread when the resolver's caches lack a fact.
//
// To add a kind of fact: add a FactType, give it a row in the table of facts/question.c, and ask
// for it from a function of the view in facts/view.c. Every command then gets it in the same way.
#pragma once

#include "base/linked_list.h"
#include "host/control_queue.h"
#include "k8s/view.h"
#include "kube/fetch.h"

// While watching, the longest wait for one answer. It is well inside the 10 s that the API server
// gives a webhook by default.
#define FACT_QUESTION_TIMEOUT_MS 4000

typedef enum {
    // Each of these sends a request of its own, and its answer holds the value.
    FACT_OBJECT,
    FACT_LIST,
    FACT_ACCESS_REVIEW,
    // These wait for a cache that all requests share. The next run reads the value from there.
    FACT_INFORMER_SYNC,
    FACT_DISCOVERY,
    FACT_OPENAPI,
    FACT_CRD,
    FACT_TYPE_COUNT,
} FactType;

// Two questions with equal keys are the same question. What does not apply is empty.
typedef struct {
    FactType type;
    Gvk gvk;
    Str resource, namespace_name, name; // a list with a name has only that object
    Str detail; // a label selector, or the spec of a SubjectAccessReview as JSON
} FactKey;

typedef struct FactResolver FactResolver;

typedef struct {
    ControlJob job;
    FactKey key;

    // The answer, once the job is finished.
    Fact fact;
    Value value;
    const Diag *failure; // the same as `fact.error`, with a separate fix; may be NULL
    bool is_cut_off;     // it failed in a way that another replica might not

    // The control thread's.
    FactResolver *resolver;
    ListLink link; // among the resolver's open questions
    KubeCall *call;
    KubeGroup *pages; // sends the requests of FACT_LIST
    KubeFetched listed;
    uint64_t deadline, discovery_attempt;
} FactQuestion;

// On the request's thread. Gives the caller's question with this key, and posts it if it is new and
// `may_post`. NULL if it is not posted, or if memory has run out. `scratch` is the run's arena.
FactQuestion *fact_question_find(FactResolver *resolver, ControlCaller *caller, Arena *scratch,
                                 const FactKey *key, bool may_post);

// On the control thread. Answers the open questions whose cache is ready or whose time is up.
void fact_questions_poll(FactResolver *resolver);

// On the control thread. Fails all open questions.
void fact_questions_cancel(FactResolver *resolver);
