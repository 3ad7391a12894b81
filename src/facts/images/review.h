// facts/images/review.h: answers ClusterView.image for one review, on that review's thread.
//
// A question that the cache can answer costs a few hashes. Any other is posted to the resolver's
// thread, fails for now, and makes the run pending, as for every other fact: see k8s/view.h. A
// review keeps each answer that it gets, so its later runs make progress even if the cache forgets.
#pragma once

#include "data/build.h"
#include "facts/images/resolver.h"
#include "host/control_queue.h"
#include "k8s/image.h"
#include "offline/file_view.h"
#include "policy/result.h"

// What one run may ask. More is FACT_MISSING, so that a pod with many images is not admitted under
// `failurePolicy: Ignore`.
#define IMAGE_MAX_PER_RUN 100
#define IMAGE_MAX_QUERIES_PER_RUN 2000

// One review's answers, over all its runs.
typedef struct ImageReview ImageReview;

// One run of a review. Set the first four members, and zero the rest.
typedef struct {
    ImageResolver *resolver;
    ImageReview **review; // NULL at first; it is made by the review's first question
    // All the review's open questions together count as one of the caller's open jobs. The waker is
    // called on the resolver's thread, and never after image_review_end.
    ControlCaller *caller;
    const FileCluster *files; // its Secrets hide the cluster's; may be NULL

    // The view sets these. The texts last as long as the review.
    bool lacks_answer; // some question was still open, or could not even be queued
    Str unfetched;     // why some signatures are missing from an answer
    bool has_old_answer;

    // Private.
    MapBuilder images;
    size_t query_count;
} ImageView;

// As ClusterView.image, with an ImageView for `self`. The answer lasts as long as the review and
// `arena`.
Fact image_view_ask(void *self, Arena *arena, const ImageQuestion *question, ImageAnswer *out);

// Call it with the results of a run that is not pending. If it returns true, discard them and run
// again: a policy has failed on signatures or a Secret that are some seconds old, and the next run
// gets current ones. So a new signature is noticed at once, and yet a signer that has not signed
// costs nothing while another one satisfies the policy.
MUST_USE bool image_view_needs_rerun(const ImageView *view, const PolicyResultVec *results);

// Whether a policy had an error that may be due to the view's `unfetched`.
bool image_view_is_inconclusive(const ImageView *view, const PolicyResultVec *results);

// Whether all of the review's questions have been answered. NULL is allowed.
bool image_review_is_answered(ImageReview *review);

// Frees the review, if there is one, and sets the pointer to NULL. Open questions are still
// answered, and the answers are kept for a retry.
void image_review_end(ImageReview **place);
