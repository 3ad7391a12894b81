#include "oci/manifest.h"
#include "support/test.h"

#define IMAGE "application/vnd.oci.image.manifest.v1+json"
#define INDEX MANIFEST_OCI_INDEX
#define DOCKER_LIST "application/vnd.docker.distribution.manifest.list.v2+json"
#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define DIGEST "sha256:" HEX

static Manifest parsed(const char *content_type, const char *body) {
    Manifest manifest;
    Diag diag = {0};
    if (!manifest_parse(test_arena(), str_from(content_type), str_from(body), &manifest, &diag))
        fail_msg("%s: %s", body, diag.message);
    return manifest;
}

static void finds_the_media_type(void **state) {
    (void)state;
    static const struct {
        const char *content_type, *body, *want;
        bool is_index;
    } cases[] = {
        {IMAGE, "{\"mediaType\": \"" IMAGE "\", \"layers\": []}", IMAGE, false},
        {IMAGE, "{\"config\": {}}", IMAGE, false},
        {INDEX, "{\"manifests\": null}", INDEX, true},
        {DOCKER_LIST, "{\"manifests\": []}", DOCKER_LIST, true},
        {"application/json", "{\"mediaType\": \"" DOCKER_LIST "\"}", DOCKER_LIST, true},
        {"", "{\"manifests\": []}", INDEX, true},
        {"text/plain", "{\"config\": {}, \"layers\": []}", IMAGE, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Manifest manifest = parsed(cases[i].content_type, cases[i].body);
        expect_text(cases[i].body, manifest.media_type, cases[i].want);
        assert_int_equal(manifest.is_index, cases[i].is_index);
    }
}

static void refuses_what_is_not_plainly_one_manifest(void **state) {
    (void)state;
    static const struct {
        const char *content_type, *body, *error;
    } cases[] = {
        {IMAGE, "<html>", "it is not JSON"},
        {IMAGE, "[]", "it is a list, not an object"},
        {IMAGE, "{\"schemaVersion\": 1, \"fsLayers\": []}", "schema 1"},
        {IMAGE, "{\"mediaType\": \"" INDEX "\"}", "it was sent as " IMAGE},
        {"text/html", "{\"config\": {}}", "its media type, text/html, is not"},
        {"", "{\"mediaType\": \"a\\u001b\"}", "its media type, a\\"},
        {"application/json", "{}", "neither a manifest nor an index"},
        {IMAGE, "{\"layers\": [], \"manifests\": []}", "both as a manifest and as an index"},
        {INDEX, "{\"layers\": [], \"manifests\": []}", "both as a manifest and as an index"},
        {INDEX, "{\"manifests\": {}}", "its manifests are a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Diag diag = {0};
        assert_false(manifest_parse(test_arena(), str_from(cases[i].content_type),
                                    str_from(cases[i].body), &(Manifest){0}, &diag));
        expect_contains(cases[i].body, str_from(diag.message), cases[i].error);
    }
}

static void the_config_gives_an_old_referrer_its_type(void **state) {
    (void)state;
    Manifest old = parsed(IMAGE, "{\"config\": {\"mediaType\": \"a\"}, "
                                 "\"subject\": {\"digest\": \"" DIGEST "\"}}");
    expect_text("type", old.artifact_type, "a");
    expect_text("subject", old.subject, DIGEST);
    Manifest current =
        parsed(IMAGE, "{\"config\": {\"mediaType\": \"a\"}, \"artifactType\": \"b\"}");
    expect_text("type", current.artifact_type, "b");
}

static void a_descriptor_needs_a_digest_and_a_size(void **state) {
    (void)state;
    static const struct {
        const char *entry, *error;
    } cases[] = {
        {"null", "'' is not a digest"},
        {"{\"digest\": \"sha256:../../x\", \"size\": 1}", "is not a digest"},
        {"{\"digest\": \"md5:" HEX "\", \"size\": 1}", "is not a digest"},
        {"{\"digest\": \"" DIGEST "\"}", "no valid size"},
        {"{\"digest\": \"" DIGEST "\", \"size\": -1}", "no valid size"},
        {"{\"digest\": \"" DIGEST "\", \"size\": \"1\"}", "no valid size"},
        {"{\"digest\": \"" DIGEST "\", \"size\": 99999999999999999999}", "no valid size"},
    };
    Descriptor descriptor;
    Diag diag = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(descriptor_read(test_arena(), test_json(cases[i].entry), &descriptor, &diag));
        expect_contains(cases[i].entry, str_from(diag.message), cases[i].error);
    }
    assert_true(descriptor_read(
        test_arena(), test_json("{\"digest\": \"" DIGEST "\", \"size\": 0}"), &descriptor, &diag));
    assert_int_equal(descriptor.size, 0);
}

#define ENTRY(size, os, architecture)                                                              \
    "{\"digest\": \"" DIGEST "\", \"size\": " #size ", \"platform\": {\"os\": \"" os               \
    "\", \"architecture\": \"" architecture "\"}}"
#define OTHERS ENTRY(1, "unknown", "unknown") "," ENTRY(2, "windows", "amd64")

static void the_default_platform_is_linux_on_amd64(void **state) {
    (void)state;
    Descriptor chosen;
    Diag diag = {0};
    Manifest index = parsed(INDEX, "{\"manifests\": [" OTHERS "," ENTRY(3, "linux", "amd64") "]}");
    assert_true(manifest_default_platform(test_arena(), &index, &chosen, &diag));
    assert_int_equal(chosen.size, 3);
    index = parsed(INDEX, "{\"manifests\": [" OTHERS "]}");
    assert_false(manifest_default_platform(test_arena(), &index, &chosen, &diag));
    expect_contains("none", str_from(diag.message), "no image for linux/amd64");
}

static void an_image_layer_is_no_signature(void **state) {
    (void)state;
    SignatureFormat format;
    assert_false(layer_signature_format(STR("application/vnd.oci.image.layer.v1.tar"), &format));
    assert_true(layer_signature_format(STR("application/vnd.dev.sigstore.bundle+json;version=0.2"),
                                       &format));
    assert_int_equal(format, SIGNATURE_BUNDLE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_media_type),
        cmocka_unit_test(refuses_what_is_not_plainly_one_manifest),
        cmocka_unit_test(the_config_gives_an_old_referrer_its_type),
        cmocka_unit_test(a_descriptor_needs_a_digest_and_a_size),
        cmocka_unit_test(the_default_platform_is_linux_on_amd64),
        cmocka_unit_test(an_image_layer_is_no_signature),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
