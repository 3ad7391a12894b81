// The rules of the cache of images, with a server's lifetimes and a clock that the tests set.
#include "support/test.h"

#include "facts/images/cache.h"
#include "facts/images/lifetimes.h"
#include "facts/images/query.h"

#define SECOND UINT64_C(1000)
#define MINUTE (60 * SECOND)
#define USE ((ImageLookup){.is_use = true})
#define RECENT ((ImageLookup){.needs_recent = true, .is_use = true})

static ImageCache cache;
static ImageTime now;

static int set_up(void **state) {
    (void)state;
    cache = (ImageCache){image_lifetimes(IMAGES_FOR_SERVER), MIB, 100};
    now = (ImageTime){MINUTE, 1000};
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    image_cache_free(&cache);
    assert_int_equal(cache.bytes, 0);
    return 0;
}

static Sha256 key_of(const char *name) {
    return sha256_of(str_from(name));
}

// The result lasts as long as the test's arena, so that its address is not used again.
static void release(void *result) {
    image_result_release(result);
}

static ImageResult *make(ImageKeep keep) {
    ImageResult *result = image_result_new(keep, now.millis, MIB);
    assert_true(arena_defer(test_arena(), release, result));
    return result;
}

static ImageResult *put(const char *name, ImageResult *result) {
    Sha256 key = key_of(name);
    image_cache_store(&cache, &key, result, now);
    return result;
}

static ImageResult *store(const char *name, ImageKeep keep) {
    return put(name, make(keep));
}

static ImageResult *hold(const char *name, ImageResult *result) {
    Sha256 key = key_of(name);
    image_cache_hold(&cache, &key, result, now);
    return result;
}

// Moves the clock on first.
static ImageHit find_after(uint64_t millis, const char *name, ImageLookup lookup) {
    now.millis += millis;
    Sha256 key = key_of(name);
    ImageHit hit = image_cache_find(&cache, &key, lookup, now);
    image_result_release(hit.result);
    return hit;
}

static const ImageResult *use_after(uint64_t millis, const char *name) {
    return find_after(millis, name, USE).result;
}

// ---- Lifetimes ----

static void each_kind_of_result_ends_in_its_time(void **state) {
    (void)state;
    static const struct {
        ImageKeep keep;
        uint64_t life;
    } rows[] = {{IMAGE_KEEP_FAILURE, SECOND},
                {IMAGE_KEEP_ABSENCE, SECOND},
                {IMAGE_KEEP_TAG, 10 * SECOND},
                {IMAGE_KEEP_SECRET, 10 * SECOND},
                {IMAGE_KEEP_SIGNATURES, 15 * MINUTE}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const ImageResult *result = store("a", rows[i].keep);
        for (uint64_t age = 500; age < rows[i].life; age += 500)
            assert_ptr_equal(use_after(500, "a"), result);
        assert_ptr_equal(use_after(499, "a"), result);
        assert_null(use_after(1, "a"));
    }
    const ImageResult *content = store("a", IMAGE_KEEP_CONTENT);
    ImageHit hit = find_after(100000 * MINUTE, "a", RECENT);
    assert_true(hit.result == content && !hit.is_old && !hit.needs_refresh);
}

static void a_tag_ends_a_second_after_its_last_use(void **state) {
    (void)state;
    const ImageResult *tag = store("a", IMAGE_KEEP_TAG);
    assert_ptr_equal(use_after(999, "a"), tag);
    assert_ptr_equal(find_after(999, "a", (ImageLookup){0}).result, tag);
    assert_null(use_after(1, "a"));

    // A review that has waited long for something else is followed by its next phase.
    Sha256 key = key_of("a");
    image_cache_touch(&cache, &key, make(IMAGE_KEEP_TAG), now);
    assert_null(use_after(0, "a"));
    image_cache_touch(&cache, &key, tag, now);
    assert_ptr_equal(use_after(999, "a"), tag);
}

static void a_check_ends_when_its_outcome_may_change(void **state) {
    (void)state;
    ImageResult *checks = make(IMAGE_KEEP_SIGNATURES);
    checks->valid_until = now.unix_seconds + 1;
    hold("a", checks);
    assert_ptr_equal(find_after(0, "a", (ImageLookup){0}).result, checks);
    now.unix_seconds++;
    assert_null(use_after(0, "a"));
}

static void one_user_at_a_time_refreshes_signatures(void **state) {
    (void)state;
    store("a", IMAGE_KEEP_SIGNATURES);
    assert_false(find_after(5 * MINUTE - 1, "a", USE).needs_refresh);
    assert_false(find_after(1, "a", (ImageLookup){0}).needs_refresh);
    assert_true(find_after(0, "a", USE).needs_refresh);
    assert_false(find_after(4999, "a", USE).needs_refresh);
    assert_true(find_after(1, "a", USE).needs_refresh);
    store("a", IMAGE_KEEP_SIGNATURES);
    assert_false(find_after(MINUTE, "a", USE).needs_refresh);
}

static void no_policy_has_to_fail_on_old_signatures(void **state) {
    (void)state;
    const ImageResult *signatures = store("a", IMAGE_KEEP_SIGNATURES);
    ImageHit hit = find_after(999, "a", RECENT);
    assert_true(hit.result == signatures && !hit.is_old);
    assert_null(find_after(1, "a", RECENT).result);
    hit = find_after(0, "a", USE);
    assert_true(hit.result == signatures && hit.is_old);
}

// ---- What replaces what ----

static void a_failure_is_kept_beside_a_good_answer(void **state) {
    (void)state;
    const ImageResult *good = store("a", IMAGE_KEEP_SIGNATURES);
    now.millis += MINUTE;
    ImageResult *partial = make(IMAGE_KEEP_SIGNATURES);
    partial->unfetched = STR("429");
    ImageResult *setbacks[] = {make(IMAGE_KEEP_FAILURE), partial};
    for (size_t i = 0; i < COUNT_OF(setbacks); i++) {
        setbacks[i]->fetched_at = now.millis;
        put("a", setbacks[i]);
        assert_ptr_equal(use_after(0, "a"), good);
        assert_ptr_equal(find_after(999, "a", RECENT).result, setbacks[i]);
        assert_null(find_after(1, "a", RECENT).result);
    }
    // With nothing better at hand, a part of the signatures may well satisfy a policy.
    put("b", partial);
    assert_ptr_equal(use_after(MINUTE, "b"), partial);
}

static void an_absence_replaces_an_answer_but_an_older_answer_does_not(void **state) {
    (void)state;
    ImageResult *signatures = store("a", IMAGE_KEEP_SIGNATURES);
    now.millis++;
    const ImageResult *absence = store("a", IMAGE_KEEP_ABSENCE);
    hold("a", signatures);
    assert_ptr_equal(use_after(0, "a"), absence);
    assert_null(use_after(SECOND, "a"));
}

// ---- Late answers ----

static void a_late_answer_waits_a_minute_for_the_retry(void **state) {
    (void)state;
    static const ImageKeep kinds[] = {IMAGE_KEEP_TAG, IMAGE_KEEP_ABSENCE};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        hold("unused", make(kinds[i]));
        const ImageResult *late = hold("a", make(kinds[i]));
        ImageHit hit = find_after(MINUTE - 1, "a", RECENT);
        assert_true(hit.result == late && hit.was_held);
        assert_null(use_after(1, "unused"));
        // The retry has started its normal lifetime.
        hit = find_after(500, "a", USE);
        assert_true(hit.result == late && !hit.was_held);
        assert_null(use_after(SECOND, "a"));
    }
}

static void holding_a_tag_again_does_not_prolong_it(void **state) {
    (void)state;
    ImageResult *tag = hold("a", make(IMAGE_KEEP_TAG));
    assert_ptr_equal(use_after(40 * SECOND, "a"), tag);
    hold("a", tag);
    assert_null(use_after(20 * SECOND, "a"));
}

static void only_a_scan_holds_a_failure(void **state) {
    (void)state;
    hold("a", make(IMAGE_KEEP_FAILURE));
    assert_null(use_after(SECOND, "a"));
    cache.lifetimes = image_lifetimes(IMAGES_FOR_CONTROLLER);
    const ImageResult *failure = hold("a", make(IMAGE_KEEP_FAILURE));
    assert_ptr_equal(use_after(MINUTE, "a"), failure);
    assert_null(use_after(SECOND, "a"));
}

// ---- Bounds ----

static void the_least_recently_used_entry_makes_room(void **state) {
    (void)state;
    assert_null(use_after(0, "a"));
    assert_null(cache.buckets);
    cache.max_entries = 2;
    store("a", IMAGE_KEEP_CONTENT);
    store("b", IMAGE_KEEP_CONTENT);
    use_after(0, "a");
    store("c", IMAGE_KEEP_CONTENT);
    assert_true(use_after(0, "a") && !use_after(0, "b") && use_after(0, "c"));
}

static ImageResult *of_size(size_t size) {
    ImageResult *result = make(IMAGE_KEEP_CONTENT);
    assert_true(arena_charge(&result->arena, size));
    return result;
}

static void the_bytes_are_bounded(void **state) {
    (void)state;
    put("a", of_size(400 * KIB));
    put("b", of_size(400 * KIB));
    put("c", of_size(400 * KIB));
    assert_true(!use_after(0, "a") && use_after(0, "b") && use_after(0, "c"));
    assert_in_range(cache.bytes, 800 * KIB, MIB);
    put("c", of_size(MIB));
    assert_true(use_after(0, "b") && !use_after(0, "c"));
}

static void what_has_ended_is_freed(void **state) {
    (void)state;
    const ImageResult *secret = store("a", IMAGE_KEEP_SECRET);
    store("b", IMAGE_KEEP_CONTENT);
    now.millis += MINUTE;
    image_cache_expire(&cache, now);
    assert_true(cache.entry_count == 1 && secret->references == 1);
}

// ---- Keys ----

static void release_settings(void *settings) {
    shared_image_settings_release(settings);
}

static SharedImageSettings *share(ImageSettings settings) {
    SharedImageSettings *shared = shared_image_settings_new(&settings);
    assert_true(arena_defer(test_arena(), release_settings, shared));
    return shared;
}

static Sha256 sealed_key(ImageQuery query) {
    assert_true(image_query_seal(test_arena(), &query));
    return image_query_key(&query);
}

static void a_key_has_all_that_decides_the_answer(void **state) {
    (void)state;
    RegistryCredential ours = {.username = STR("u"), .password = STR("p")}, theirs = ours;
    RegistryCredential shifted = {.username = STR("up")}, renamed = ours;
    theirs.password = STR("q");
    renamed.origin = STR("the Secret other/pull");
    Repository repository = {STR("r.example"), STR("app"), {&ours, 1}};
    ImageQuery all[17], first = {.settings = share((ImageSettings){0}),
                                 .request = {.type = IMAGE_SIGNATURES,
                                             .repository = repository,
                                             .name = STR("sha256:1"),
                                             .signature_repository = repository},
                                 .signer = &(SignerSpec){.key = STR("ours")}};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i] = first;
    all[1].request.repository.registry = STR("s.example");
    all[2].request.repository.path = STR("other");
    all[3].request.repository.credentials.items = &theirs;
    all[4].request.repository.credentials.items = &shifted;
    all[5].request.repository.credentials.items = &renamed;
    all[6].request.repository.credentials.len = 0;
    all[7].request.signature_repository.path = STR("signatures");
    all[8].request.signature_repository.credentials.items = &theirs;
    all[9].request.name = STR("sha256:2");
    all[10].request.type = IMAGE_ATTESTATIONS;
    all[11].request.is_notation = true;
    all[12].request.tag_prefix = STR("x");
    all[13].request.artifact_type = STR("x");
    all[14].signer = &(SignerSpec){.key = STR("theirs")};
    all[15].signer = NULL;
    all[16].settings = share((ImageSettings){.trusted_root = STR("{}")});
    Sha256 keys[COUNT_OF(all)];
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        keys[i] = sealed_key(all[i]);
        for (size_t j = 0; j < i; j++)
            assert_memory_not_equal(&keys[i], &keys[j], sizeof keys[i]);
    }
    // A reload of equal settings keeps what is cached.
    first.settings = share((ImageSettings){0});
    Sha256 again = sealed_key(first);
    assert_memory_equal(&again, &keys[0], sizeof again);
}

#define CACHE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        CACHE_TEST(each_kind_of_result_ends_in_its_time),
        CACHE_TEST(a_tag_ends_a_second_after_its_last_use),
        CACHE_TEST(a_check_ends_when_its_outcome_may_change),
        CACHE_TEST(one_user_at_a_time_refreshes_signatures),
        CACHE_TEST(no_policy_has_to_fail_on_old_signatures),
        CACHE_TEST(a_failure_is_kept_beside_a_good_answer),
        CACHE_TEST(an_absence_replaces_an_answer_but_an_older_answer_does_not),
        CACHE_TEST(a_late_answer_waits_a_minute_for_the_retry),
        CACHE_TEST(holding_a_tag_again_does_not_prolong_it),
        CACHE_TEST(only_a_scan_holds_a_failure),
        CACHE_TEST(the_least_recently_used_entry_makes_room),
        CACHE_TEST(the_bytes_are_bounded),
        CACHE_TEST(what_has_ended_is_freed),
        cmocka_unit_test(a_key_has_all_that_decides_the_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
