// x509.decode. The certificates and the request were made with `openssl req`.
#include "support/cel.h"

#include <openssl/err.h>

#define CERTIFICATE                                                                                \
    "-----BEGIN CERTIFICATE-----\\n"                                                               \
    "MIIDGTCCAsOgAwIBAgICEjQwDQYJKoZIhvcNAQELBQAwSjELMAkGA1UEBhMCTkwx\\n"                          \
    "DTALBgNVBAoMBEFjbWUxEjAQBgNVBAoMCUFjbWUgTGFiczEYMBYGA1UEAwwPd2Vi\\n"                          \
    "LmV4YW1wbGUuY29tMB4XDTI2MTIzMTA1MTM1OFoXDTI3MTIzMTA1MTM1OFowSjEL\\n"                          \
    "MAkGA1UEBhMCTkwxDTALBgNVBAoMBEFjbWUxEjAQBgNVBAoMCUFjbWUgTGFiczEY\\n"                          \
    "MBYGA1UEAwwPd2ViLmV4YW1wbGUuY29tMFwwDQYJKoZIhvcNAQEBBQADSwAwSAJB\\n"                          \
    "ANaHJxg1oZA5LRlDTVyA/QNby8wYZpyuzppiELQdPJiwetQS0L5JKevj09UKoEQx\\n"                          \
    "CrEc8inqYP8KO8GNrHWyUHkCAwEAAaOCAZEwggGNMB0GA1UdDgQWBBTSC4TXRWy9\\n"                          \
    "ku20/eSoG6AETXY+HTAfBgNVHSMEGDAWgBTSC4TXRWy9ku20/eSoG6AETXY+HTAS\\n"                          \
    "BgNVHRMBAf8ECDAGAQH/AgEAMA4GA1UdDwEB/wQEAwIChDAiBgNVHSUEGzAZBggr\\n"                          \
    "BgEFBQcDAQYIKwYBBQUHAwIGAyoDBDBSBgNVHREESzBJgg93ZWIuZXhhbXBsZS5j\\n"                          \
    "b22CDSouZXhhbXBsZS5jb22HBMAAAgGHECABDbgAAAAAAAAAAAAAAAGBD29wc0Bl\\n"                          \
    "eGFtcGxlLmNvbTArBgNVHR4BAf8EITAfoA8wDYILZXhhbXBsZS5jb22hDDAKhwgK\\n"                          \
    "AAAA/wAAADBKBggrBgEFBQcBAQQ+MDwwHAYIKwYBBQUHMAGGEGh0dHA6Ly9vLmV4\\n"                          \
    "YW1wbGUwHAYIKwYBBQUHMAKGEGh0dHA6Ly9pLmV4YW1wbGUwIQYDVR0fBBowGDAW\\n"                          \
    "oBSgEoYQaHR0cDovL2MuZXhhbXBsZTATBgNVHSAEDDAKMAgGBmeBDAECATANBgkq\\n"                          \
    "hkiG9w0BAQsFAANBAMRKxnnkR08TfvPZyrZtbSfvXMMulsDuhL3dMCYr4j5aHceH\\n"                          \
    "4J6gXHA7tbPp1Ptps5V1uyZP89mO+h+/8V2mQ4w=\\n"                                                  \
    "-----END CERTIFICATE-----\\n"
#define REQUEST                                                                                    \
    "-----BEGIN CERTIFICATE REQUEST-----\\n"                                                       \
    "MIIBTzCB+gIBADBKMQswCQYDVQQGEwJOTDENMAsGA1UECgwEQWNtZTESMBAGA1UE\\n"                          \
    "CgwJQWNtZSBMYWJzMRgwFgYDVQQDDA93ZWIuZXhhbXBsZS5jb20wXDANBgkqhkiG\\n"                          \
    "9w0BAQEFAANLADBIAkEA1ocnGDWhkDktGUNNXID9A1vLzBhmnK7OmmIQtB08mLB6\\n"                          \
    "1BLQvkkp6+PT1QqgRDEKsRzyKepg/wo7wY2sdbJQeQIDAQABoEswSQYJKoZIhvcN\\n"                          \
    "AQkOMTwwOjA4BgNVHREEMTAvgg93ZWIuZXhhbXBsZS5jb22GHHNwaWZmZTovL2V4\\n"                          \
    "YW1wbGUuY29tL25zL3Nob3AwDQYJKoZIhvcNAQELBQADQQCHnMYySLmJEdstoXSX\\n"                          \
    "OjJZIoUgmyAHkMplWWRPjqARVR/mUvuG+x7YXd/uyffg/GED+aZfWo3X9n4WD4UE\\n"                          \
    "XEzT\\n"                                                                                      \
    "-----END CERTIFICATE REQUEST-----\\n"
#define DAMAGED_NAMES                                                                              \
    "-----BEGIN CERTIFICATE-----\\n"                                                               \
    "MIIBNDCB36ADAgECAgEBMA0GCSqGSIb3DQEBCwUAMAwxCjAIBgNVBAMMAWEwHhcN\\n"                          \
    "MjYxMjMxMDUxMzU4WhcNMjcwMTMwMDUxMzU4WjAMMQowCAYDVQQDDAFhMFwwDQYJ\\n"                          \
    "KoZIhvcNAQEBBQADSwAwSAJBANaHJxg1oZA5LRlDTVyA/QNby8wYZpyuzppiELQd\\n"                          \
    "PJiwetQS0L5JKevj09UKoEQxCrEc8inqYP8KO8GNrHWyUHkCAwEAAaMsMCowCQYD\\n"                          \
    "VR0RBAIBAjAdBgNVHQ4EFgQU0guE10VsvZLttP3kqBugBE12Ph0wDQYJKoZIhvcN\\n"                          \
    "AQELBQADQQAMGOUfseqlqeHqB1uHTJ4O8drxtwoMF76xhHD+wqp8i2Xk+YT/axpF\\n"                          \
    "wG7KRBr8FzSSI0x0nNHhEqQpcXXh4+SB\\n"                                                          \
    "-----END CERTIFICATE-----\\n"
#define ED25519                                                                                    \
    "-----BEGIN CERTIFICATE-----\\n"                                                               \
    "MIG+MHICAQEwBQYDK2VwMAwxCjAIBgNVBAMMAWEwHhcNMjYxMjMxMDUxMzU4WhcN\\n"                          \
    "MjcwMTMwMDUxMzU4WjAMMQowCAYDVQQDDAFhMCowBQYDK2VwAyEAmUcmdlQUr/IN\\n"                          \
    "QpFElN8AtTVXDqYNbgRUQo6igSBLHdkwBQYDK2VwA0EA2kF4PmkOYQCW3izLsxIb\\n"                          \
    "D1ZgcKzFv7YlOAeFzjWzZsVUKALtM6mquKniFs5GkCfLhNv8Rrvxb6G2NwAivpfI\\n"                          \
    "CQ==\\n"                                                                                      \
    "-----END CERTIFICATE-----\\n"

#define OF(pem, expression) "cel.bind(c, x509.decode('" pem "'), " expression ")"

static void a_certificate(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {OF(CERTIFICATE, "[c.Issuer.CommonName, c.Issuer.Organization, c.Issuer.Locality]"),
         "[\"web.example.com\", [\"Acme\", \"Acme Labs\"], null]"},
        {OF(CERTIFICATE, "c.Issuer.Names[0]"), "{\"Type\": [2, 5, 4, 6], \"Value\": \"NL\"}"},
        {OF(CERTIFICATE, "[c.NotBefore, c.NotAfter]"),
         "[\"2026-12-31T05:13:58Z\", \"2027-12-31T05:13:58Z\"]"},
        {OF(CERTIFICATE, "[c.DNSNames, c.IPAddresses, c.EmailAddresses]"),
         "[[\"web.example.com\", \"*.example.com\"], [\"192.0.2.1\", \"2001:db8::1\"], "
         "[\"ops@example.com\"]]"},
        {OF(CERTIFICATE, "[c.IsCA, c.BasicConstraintsValid, c.MaxPathLen, c.MaxPathLenZero]"),
         "[true, true, 0, true]"},
        {OF(CERTIFICATE, "[c.SerialNumber + 0.5, c.KeyUsage + 0.5]"), "[4660.5, 33.5]"},
        {OF(CERTIFICATE, "[c.ExtKeyUsage, c.PolicyIdentifiers]"),
         "[[1, 2], [[2, 23, 140, 1, 2, 1]]]"},
        {OF(CERTIFICATE, "c.PublicKey"),
         "{\"N\": \"11235739917804000453226147103791781675178136903392591304862120222469142636784"
         "536104770269864198795766222851195359703491901487522821583202779043588908142713\", \"E\": "
         "65537}"},
        {OF(CERTIFICATE, "c.OCSPServer + c.IssuingCertificateURL + c.CRLDistributionPoints"),
         "[\"http://o.example\", \"http://i.example\", \"http://c.example\"]"},
        {OF(CERTIFICATE, "[c.PermittedDNSDomainsCritical, c.PermittedDNSDomains, "
                         "c.ExcludedDNSDomains, c.ExcludedIPRanges]"),
         "[true, [\"example.com\"], null, [{\"IP\": \"10.0.0.0\", \"Mask\": \"/wAAAA==\"}]]"},
        {OF(CERTIFICATE, "c.Extensions.filter(e, e.Critical).map(e, e.Id[3])"), "[19, 15, 30]"},
        {OF(CERTIFICATE, "[c.AuthorityKeyId, c.Signature].map(s, base64.decode(s).size())"),
         "[20, 64]"},
        {OF(CERTIFICATE, "c.RawIssuer == c.RawSubject && !has(c.Subject)"), "true"},
        {OF("text\\n" CERTIFICATE ED25519, "c.Raw.startsWith('MII')"), "true"},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static void a_request(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {OF(REQUEST, "[c.Subject.CommonName, c.DNSNames, c.IPAddresses, c.SignatureAlgorithm]"),
         "[\"web.example.com\", [\"web.example.com\"], null, 4]"},
        {OF(REQUEST, "c.URIs.map(u, u.Scheme + '://' + u.Host + u.Path)"),
         "[\"spiffe://example.com/ns/shop\"]"},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static void anything_else_is_an_error(void **state) {
    (void)state;
#define BLOCK(type) "-----BEGIN " type "-----\\nMAA=\\n-----END " type "-----\\n"
    static const CelCase cases[] = {
        {OF("", "c"), .error = "failed to decode PEM block"},
        {OF(BLOCK("CERTIFICATE"), "c"), .error = "x509: malformed certificate or request"},
        {OF(BLOCK("CERTIFICATE REQUEST"), "c"), .error = "x509: malformed certificate or request"},
        {OF(BLOCK("PUBLIC KEY") CERTIFICATE, "c"),
         .error = "x509: the first PEM block is no CERTIFICATE or CERTIFICATE REQUEST"},
        {OF(ED25519, "c"), .error = "certificate should use rsa algorithm"},
        {OF(DAMAGED_NAMES, "c.DNSNames"), .error = "x509: malformed subjectAltName"},
    };
    EXPECT_KYVERNO_CEL(cases);
    assert_int_equal(ERR_peek_error(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_certificate),
        cmocka_unit_test(a_request),
        cmocka_unit_test(anything_else_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
