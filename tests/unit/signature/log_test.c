// The log step: Rekor v1 and v2.
#include "support/sigstore.h"

#define PROOF ENTRY "/inclusionProof"
#define ZERO_HASH "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
#define V1_PERIOD "/tlogs/0/publicKey/validFor"
#define V2_PERIOD "/tlogs/1/publicKey/validFor"

// A genuine entry for anything else must not do, whatever its kind and the layout.
static void an_entry_must_record_this_signature(void **state) {
    (void)state;
    const SignatureRecipe recipes[] = {
        {.entry = {"hashedrekord 0.0.1"}},
        {.entry = {"rekord 0.0.1"}},
        {.entry = {REKOR_V2}, .timestamp_count = 1},
        {.entry = {REKOR_V2}, .timestamp_count = 1, .is_envelope = true},
        {.entry = {"dsse 0.0.1"}, .is_envelope = true},
        {.entry = {"dsse 0.0.2"}, .timestamp_count = 1, .is_envelope = true},
        {.entry = {"intoto 0.0.2"}, .is_envelope = true},
        {SIGNATURE_LEGACY, .entry = {"hashedrekord 0.0.1"}},
        {SIGNATURE_LEGACY, .entry = {"rekord 0.0.1"}},
        {SIGNATURE_LEGACY_ATTESTATION, .entry = {"dsse 0.0.1"}},
        {SIGNATURE_LEGACY_ATTESTATION, .entry = {"intoto 0.0.1"}},
        {SIGNATURE_LEGACY_ATTESTATION, .entry = {"intoto 0.0.2"}},
    };
    EVP_PKEY *const keys[] = {NULL, test_key(NULL)};
    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        for (size_t k = 0; k < COUNT_OF(keys); k++) {
            const char *const outcomes[] = {
                [LOGS_OTHER_CONTENT] = "log: is for another",
                [LOGS_OTHER_SIGNATURE] = "log: is for another signature",
                [LOGS_OTHER_SIGNER] =
                    keys[k] ? "log: is for another key" : "log: is for another certificate",
            };
            VerifyCase row = {recipes[i].entry.kind, recipes[i]};
            row.signature.key = keys[k];
            for (LogLie lie = LOGS_TRUTH; lie <= LOGS_OTHER_SIGNER; lie++) {
                // That kind has the signature only within the hash of the envelope.
                if (lie == LOGS_OTHER_SIGNATURE && str_is(str_from(row.name), "intoto 0.0.1"))
                    continue;
                row.signature.entry.lie = lie;
                row.fails = outcomes[lie];
                expect_verify(&row);
            }
        }
    }
}

static void a_body_must_be_of_a_kind_that_fits(void **state) {
    (void)state;
    const char *unfit = "log: does not record this type of signature";
    EVP_PKEY *key = test_key(NULL);
    const VerifyCase rows[] = {
        {"an unknown kind", {.entry = {"helm 0.0.1"}}, .fails = "log: helm 0.0.1, is unknown"},
        {"an unknown version", {.entry = {"hashedrekord 0.0.3"}}, .fails = "log: is unknown"},
        {"another kindVersion",
         {.patch = SET(ENTRY "/kindVersion/kind", "rekord")},
         .fails = "log: but kindVersion says"},
        {"dsse for a message", {.entry = {"dsse 0.0.1"}}, .fails = unfit},
        {"hashedrekord for an envelope",
         {.is_envelope = true, .entry = {"hashedrekord 0.0.1"}},
         .fails = unfit},
        {"intoto 0.0.1 in a bundle",
         {.is_envelope = true, .entry = {"intoto 0.0.1"}},
         .fails = unfit},
        {"no spec", {.entry = {.body_patch = REMOVE("/spec")}}, .fails = "log: is missing"},
        {"no hash",
         {.entry = {.body_patch = REMOVE("/spec/data")}},
         .fails = "log: another artifact"},
        {"an empty hash of an unknown algorithm",
         {.entry = {.body_patch = SET("/spec/data/hash", "{algorithm: sha512, value: ''}")}},
         .fails = "log: another artifact"},
        {"not JSON",
         {.patch = SET(ENTRY "/canonicalizedBody", "AAAA")},
         .fails = "log: invalid JSON"},
        {"a bundle's envelope is written anew",
         {.is_envelope = true, .entry = {.body_patch = SET("/spec/envelopeHash/value", "'00'")}}},
        {"a layer's envelope is not",
         {SIGNATURE_LEGACY_ATTESTATION,
          .entry = {.body_patch = SET("/spec/envelopeHash/value", "'00'")}},
         .fails = "log: another envelope"},
        {"a certificate for the signer's key",
         {.key = key, .certificate = test_leaf((LeafRecipe){.key = key})}},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void one_entry_of_a_trusted_log_is_needed(void **state) {
    (void)state;
    EVP_PKEY *key = test_key(NULL);
    const char *none = "log: has no transparency log entry";
    const VerifyCase rows[] = {
        {"none", {.entry = {"none"}, .timestamp_count = 1}, .fails = none},
        {"none, for a key", {.key = key, .entry = {"none"}}, .fails = none},
        {"waived", {.key = key, .entry = {"none"}}, {.ignores_log = true}},
        {"an unknown log", .root_patch = REMOVE("/tlogs/0"),
         .fails = "log: is not in the trusted root"},
        {"no logs", .root_patch = REMOVE("/tlogs"), .fails = "log: is not in the trusted root"},
        {"an unknown log, and a known one",
         {.patch = SET(ENTRY "/logId/keyId", ZERO_HASH), .second_entry = &(EntryRecipe){0}}},
        {"a broken entry lends no time",
         {.entry = {.key = key}, .second_entry = &(EntryRecipe){REKOR_V2}},
         .fails = "time: no RFC 3161 timestamp"},
        {"two broken entries",
         {.entry = {.key = key}, .second_entry = &(EntryRecipe){.lie = LOGS_OTHER_CONTENT}},
         .fails = "log: another artifact"},
        {"a damaged key", .root_patch = SET("/tlogs/0/publicKey/rawBytes", "AAAA"),
         .fails = "log: damaged or unsupported"},
        {"a damaged key that is not used",
         .root_patch = SET("/tlogs/1/publicKey/rawBytes", "AAAA")},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void a_promise_covers_the_time_and_the_index(void **state) {
    (void)state;
    const char *invalid = "log: promise has no valid signature of the log rekor.example.com";
    const VerifyCase rows[] = {
        {"another key", {.entry = {.key = test_key(NULL)}}, .fails = invalid},
        {"another time", {.patch = SET(ENTRY "/integratedTime", "'1700000001'")}, .fails = invalid},
        {"another index", {.patch = SET(ENTRY "/logIndex", "'5'")}, .fails = invalid},
        {"a time with no promise",
         {.patch = REMOVE(ENTRY "/inclusionPromise")},
         .fails = "time: its log entry has no signed time"},
        {"a timestamp in its place",
         {.timestamp_count = 1, .patch = REMOVE(ENTRY "/inclusionPromise")}},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void every_place_in_a_tree_has_a_proof(void **state) {
    (void)state;
    VerifyCase row = {"proof",
                      {.key = test_key(NULL)},
                      {.log_key = test_key_pem(test_sigstore()->rekor_v1)},
                      .root_patch =
                          REMOVE("/certificateAuthorities") "," REMOVE("/timestampAuthorities")};
    EntryRecipe *entry = &row.signature.entry;
    for (entry->tree_size = 1; entry->tree_size <= 9; entry->tree_size++)
        for (entry->index = 0; entry->index < entry->tree_size; entry->index++)
            expect_verify(&row);
}

static void a_proof_must_lead_to_the_root(void **state) {
    (void)state;
    const char *astray = "log: does not lead to its root hash";
    const VerifyCase rows[] = {
        {"another hash", {.patch = SET(PROOF "/hashes/1", ZERO_HASH)}, .fails = astray},
        {"in version 0.1 too",
         {.version = "0.1", .patch = SET(PROOF "/hashes/1", ZERO_HASH)},
         .fails = astray},
        {"another root", {.patch = SET(PROOF "/rootHash", ZERO_HASH)}, .fails = astray},
        {"another index", {.patch = SET(PROOF "/logIndex", "'4'")}, .fails = astray},
        {"a hash too few",
         {.patch = REMOVE(PROOF "/hashes/0")},
         .fails = "log: has 3 hashes, expected 4"},
        {"an index outside",
         {.patch = SET(PROOF "/logIndex", "'11'")},
         .fails = "log: entry 11 of a tree of 11"},
        {"an empty tree", {.patch = REMOVE(PROOF "/treeSize")}, .fails = "log: of a tree of 0"},
        {"the largest tree",
         {.patch = SET(PROOF "/treeSize", "'9223372036854775807'")},
         .fails = "log: expected 63"},
        {"another size with the same path",
         {.patch = SET(PROOF "/treeSize", "'12'")},
         .fails = "log: the checkpoint is for another tree"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void the_log_must_have_signed_the_checkpoint(void **state) {
    (void)state;
    const char *witnesses = "— witness.example.com AAAAAAAA\n— log2.example.com AAAAAAAA\n";
    const char *unsigned_by = "log: the checkpoint is not signed by the log";
    const struct {
        EntryRecipe entry;
        const char *fails;
    } rows[] = {
        {{REKOR_V2, .other_signatures = witnesses}},
        {{.other_signatures = witnesses}},
        {{.origin = "rekor-0.rekor.svc - 7", .signer_name = "rekor-0.rekor.svc"}},
        {{REKOR_V2, .origin = "other.example.com"}, "log: is from \"other.example.com\""},
        {{REKOR_V2, .signer_name = "other.example.com"}, unsigned_by},
        {{REKOR_V2, .key = test_key("ED25519")}, "log: the checkpoint has no valid signature"},
        {{REKOR_V2, .other_signatures = "- witness AAAAAAAA\n"}, "log: is not a signature"},
        {{.origin = ""}, "log: first line is not an origin"},
        {{.origin = "two\nlines"}, "log: second line is not a tree size"},
        {{.origin = "origin\n11"}, "log: third line is not a root hash"},
        {{.origin = "origin\n11\n" ZERO_HASH}, "log: is for another tree"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_verify(&(VerifyCase){
            "checkpoint", {.entry = rows[i].entry, .timestamp_count = 1}, .fails = rows[i].fails});
    expect_verify(&(VerifyCase){
        "v1, by another key",
        {.entry = {.key = test_key(NULL)}, .patch = REMOVE(ENTRY "/inclusionPromise")},
        .fails = "log: the checkpoint has no valid signature"});
}

static void a_checkpoint_has_at_most_100_signatures(void **state) {
    (void)state;
    Buf lines = buf_in(test_arena());
    for (int i = 0; i < 99; i++)
        buf_add_cstr(&lines, "— witness AAAAAAAA\n");
    expect_verify(&(VerifyCase){"100", {.entry = {.other_signatures = buf_cstr(&lines)}}});
    buf_add_cstr(&lines, "— witness AAAAAAAA\n");
    expect_verify(&(VerifyCase){
        "101", {.entry = {.other_signatures = buf_cstr(&lines)}}, .fails = "log: more than 100"});
}

static void a_key_counts_only_in_its_own_period(void **state) {
    (void)state;
    const char *outside = "log: not at 2023-11-14T22:13:20Z";
    SignatureRecipe v2 = {.entry = {REKOR_V2}, .timestamp_count = 1};
    SignatureRecipe timeless = {.key = test_key(NULL), .entry = {REKOR_V2}};
    const VerifyCase rows[] = {
        {"the start", .root_patch = SET(V1_PERIOD "/start", AT_TEST_TIME)},
        {"the end", .root_patch = SET(V1_PERIOD "/end", AT_TEST_TIME)},
        {"before the start", .root_patch = SET(V1_PERIOD "/start", JUST_AFTER), .fails = outside},
        {"after the end", .root_patch = SET(V1_PERIOD "/end", JUST_BEFORE), .fails = outside},
        {"a second period", .root_patch = "{op: copy, from: /tlogs/0, path: /tlogs/-}," SET(
                                V1_PERIOD "/end", JUST_BEFORE)},
        {"v2 at the end", v2, .root_patch = SET(V2_PERIOD "/end", AT_TEST_TIME)},
        {"v2 after the end", v2, .root_patch = SET(V2_PERIOD "/end", JUST_BEFORE),
         .fails = outside},
        {"v2 with no time", timeless},
        {"a retired key with no time", timeless, .root_patch = SET(V2_PERIOD "/end", JUST_BEFORE),
         .fails = "log: has no trusted time"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

static void a_log_may_be_known_in_other_ways(void **state) {
    (void)state;
    const TestSigstore *instance = test_sigstore();
    SignatureRecipe v2 = {.entry = {REKOR_V2}, .timestamp_count = 1};
    const char *no_logs = REMOVE("/tlogs");
    const VerifyCase rows[] = {
        {"by its key", .signer = {.log_key = test_key_pem(instance->rekor_v1)},
         .root_patch = no_logs},
        {"v2 by its key", v2, {.log_key = test_key_pem(instance->rekor_v2)}, .root_patch = no_logs},
        {"a key replaces the root's logs", .signer = {.log_key = test_key_pem(test_key(NULL))},
         .fails = "log: not in the trusted root"},
        {"v2 by the host of its URL", v2,
         .root_patch = SET("/tlogs/1/baseUrl", "'http://log2.example.com:3003/log'")},
        {"but by no other part", v2,
         .root_patch = SET("/tlogs/1/baseUrl", "'http://log2.example.com.example.org'"),
         .fails = "log: the checkpoint is from"},
        {"by checkpointKeyId", v2,
         .root_patch = "{op: move, from: /tlogs/1/logId, path: /tlogs/1/checkpointKeyId}"},
    };
    expect_verify_all(rows, COUNT_OF(rows));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_entry_must_record_this_signature),
        cmocka_unit_test(a_body_must_be_of_a_kind_that_fits),
        cmocka_unit_test(one_entry_of_a_trusted_log_is_needed),
        cmocka_unit_test(a_promise_covers_the_time_and_the_index),
        cmocka_unit_test(every_place_in_a_tree_has_a_proof),
        cmocka_unit_test(a_proof_must_lead_to_the_root),
        cmocka_unit_test(the_log_must_have_signed_the_checkpoint),
        cmocka_unit_test(a_checkpoint_has_at_most_100_signatures),
        cmocka_unit_test(a_key_counts_only_in_its_own_period),
        cmocka_unit_test(a_log_may_be_known_in_other_ways),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
