// facts/images/question.c: turns an ImageQuestion into a query, and what is found into an answer.
#include "facts/images/internal.h"

#include "base/printable.h"
#include "data/scalar/image_reference.h"

#define KNOWN ((Fact){FACT_KNOWN})
#define NO_MEMORY ((Fact){FACT_FAILED, STR("the memory limit was reached")})
#define MAX_SHOWN_REFERENCE 300

static Fact invalid(Arena *arena, FactState state, Str text, const char *what) {
    return (Fact){state,
                  str_format(arena, "'%.*s' is not a valid %s",
                             STR_ARG(str_printable(arena, str_slice(text, 0, MAX_SHOWN_REFERENCE))),
                             what)};
}

static Repository repository_of(Arena *arena, const ImageReference *reference) {
    return (Repository){reference->registry, image_reference_repository(arena, reference)};
}

static Fact make_query(Arena *arena, const ImageQuestion *question, const ImageReference *image,
                       ImageQuery *out) {
    ImageFetchRequest *request = &out->request;
    *request = (ImageFetchRequest){question->type, repository_of(arena, image),
                                   image->digest.len ? image->digest : image->tag};
    out->needs_digest = image->digest.len == 0 && question->type != IMAGE_DIGEST;
    if (question->type < IMAGE_SIGNATURES)
        return KNOWN;
    out->signer = question->signer;
    request->is_notation = question->signer->kind == SIGNER_NOTATION;
    request->tag_prefix = question->location.tag_prefix;
    request->artifact_type = question->artifact_type;
    ImageReference location = *image;
    Str elsewhere = question->location.repository;
    if (elsewhere.len > 0 && !image_reference_parse(elsewhere, &location))
        return invalid(arena, FACT_FAILED, elsewhere, "repository of signatures");
    request->signature_repository = repository_of(arena, &location);
    return KNOWN;
}

static bool count_image(ImageView *view, Str reference) {
    Arena *arena = view->images.arena = &(*view->review)->arena;
    if (value_exists(map_find(&view->images, value_string(reference))))
        return true;
    if (view->images.len >= IMAGE_MAX_PER_RUN)
        return false;
    map_put(&view->images, value_string(str_copy(arena, reference)), value_null());
    return true;
}

// The first digest that the review learns for a tag is the one in all its answers, even if the tag
// is moved meanwhile, or is resolved again with other credentials.
static ImageFinding find_by_tag(ImageView *view, Arena *arena, const ImageQuery *query) {
    ImageReview *review = *view->review;
    const ImageFetchRequest *request = &query->request;
    Buf name = buf_in(arena);
    Str parts[] = {request->repository.registry, request->repository.path, request->name};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buf_add(&name, parts[i]);
        buf_add_char(&name, ' ');
    }
    Str digest = value_str(map_find(&review->digests, value_string(buf_str(&name))));
    ImageFinding found = {KNOWN};
    if (digest.len == 0 || !query->needs_digest || image_view_has_asked(view, query)) {
        found = image_view_find(view, arena, query);
        found.digest = found.result && !query->needs_digest ? found.result->digest : found.digest;
        if (found.digest.len == 0)
            return found;
    }
    if (digest.len == 0) {
        digest = found.digest;
        map_put(&review->digests, value_string(str_copy(&review->arena, buf_str(&name))),
                value_string(digest));
    }
    if (query->needs_digest && !str_eq(found.digest, digest)) {
        ImageQuery pinned = image_query_for_digest(query, digest);
        found = image_view_find(view, arena, &pinned);
    }
    found.digest = digest;
    return found;
}

// The names are those of go-containerregistry, which drops the tag beside a digest.
static Value metadata_of(Arena *arena, Str reference, const ImageReference *image, Str digest,
                         const FetchedImage *fetched) {
    Str registry =
        str_is(image->registry, IMAGE_DOCKER_HUB) ? STR(IMAGE_DOCKER_HUB_INDEX) : image->registry;
    Str repository = image_reference_repository(arena, image);
    Str tag = image->digest.len ? STR("") : image->tag;
    Str resolved = str_format(arena, "%.*s/%.*s%s%.*s@%.*s", STR_ARG(registry), STR_ARG(repository),
                              tag.len ? ":" : "", STR_ARG(tag), STR_ARG(digest));
    return MAP_OF(arena, FIELD("image", value_string(reference)),
                  FIELD("resolvedImage", value_string(resolved)),
                  FIELD("registry", value_string(registry)),
                  FIELD("repository", value_string(repository)),
                  FIELD("identifier", value_string(tag.len ? tag : digest)),
                  FIELD("tag", value_string_or_absent(tag)), FIELD("digest", value_string(digest)),
                  FIELD("imageIndex", fetched->index), FIELD("manifest", fetched->manifest),
                  FIELD("config", fetched->config));
}

// If old signatures could not be fetched again in full, they still prove what they proved. But that
// they lack something is no longer known.
static Fact take_checks(Arena *arena, const ImageFinding *found, ImageAnswer *out) {
    if (found->result) {
        out->checks = found->result->checks;
        out->checks.cap = out->checks.len; // so that a push copies them
        out->unfetched = found->result->unfetched;
        out->has_unusable_content = found->result->has_unusable_content;
    }
    Str problem = found->fact.state == FACT_FAILED ? found->fact.error : out->unfetched;
    if (!found->old || problem.len == 0)
        return found->fact;
    SignatureCheckVec all = {0};
    const SignatureCheckVec *parts[] = {&found->old->checks, &out->checks};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (size_t j = 0; j < parts[i]->len; j++)
            if (!VEC_PUSH(arena, &all, parts[i]->items[j]))
                return NO_MEMORY;
    out->checks = all;
    out->unfetched = problem;
    return KNOWN;
}

static Fact answer(ImageView *view, Arena *arena, const ImageQuestion *question,
                   const ImageReference *image, ImageAnswer *out) {
    ImageQuery query = {(*view->review)->settings};
    Buf skipped = buf_in(arena);
    Fact fact = make_query(arena, question, image, &query);
    if (fact.state == FACT_KNOWN)
        fact = image_view_add_credentials(view, arena, &question->access, &query, &skipped);
    if (fact.state != FACT_KNOWN)
        return fact;
    if (arena->exhausted || !image_query_seal(arena, &query))
        return NO_MEMORY;
    ImageFinding found =
        image->digest.len ? image_view_find(view, arena, &query) : find_by_tag(view, arena, &query);
    out->digest = image->digest.len ? image->digest : found.digest;
    fact = query.signer ? take_checks(arena, &found, out) : found.fact;
    if (found.result && question->type == IMAGE_METADATA)
        out->metadata =
            metadata_of(arena, question->reference, image, out->digest, found.result->image);
    Str *problem = fact.state == FACT_KNOWN ? &out->unfetched : &fact.error;
    if (problem->len > 0 && skipped.len > 0 && !found.is_open)
        *problem = str_concat(arena, *problem, buf_str(&skipped));
    return fact;
}

Fact image_view_ask(void *self, Arena *arena, const ImageQuestion *question, ImageAnswer *out) {
    ImageView *view = self;
    ImageReference image;
    *out = (ImageAnswer){0};
    if (!image_reference_parse(question->reference, &image))
        return invalid(arena, FACT_MISSING, question->reference, "image reference");
    if (question->type == IMAGE_DIGEST && image.digest.len > 0) {
        out->digest = image.digest;
        return KNOWN;
    }
    if (view->resolver->options.settings_error.len > 0)
        return (Fact){FACT_FAILED, view->resolver->options.settings_error};
    ImageReview *review = image_view_review(view);
    if (!review)
        return NO_MEMORY;
    if (!count_image(view, question->reference))
        return (Fact){FACT_MISSING, str_format(arena, "one request may have at most %d images",
                                               IMAGE_MAX_PER_RUN)};
    Fact fact = answer(view, arena, question, &image, out);
    if (out->unfetched.len > 0 && view->unfetched.len == 0)
        view->unfetched = str_copy(&review->arena, out->unfetched);
    return arena->exhausted || review->arena.exhausted ? NO_MEMORY : fact;
}
