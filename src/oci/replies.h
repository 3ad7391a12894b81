// oci/replies.h: reads the headers and the small bodies of the registry protocol. It does no I/O.
// Results live in the arena, or point into the text that they were read from.
#pragma once

#include "base/str.h"

#define REGISTRY_MAX_TOKEN (16 * KIB)
#define REGISTRY_MAX_URL (16 * KIB)
#define REGISTRY_MAX_QUOTE 200 // bytes of a registry's own words in a message

typedef enum {
    CHALLENGE_NONE,
    CHALLENGE_BASIC,
    CHALLENGE_BEARER,
} ChallengeScheme;

typedef struct {
    ChallengeScheme scheme;
    Str realm, service, scope; // of a Bearer challenge
} Challenge;

// Reads WWW-Authenticate. It takes the first Bearer challenge that has a realm, or else Basic.
Challenge registry_parse_challenge(Arena *arena, Str header);

// Finds the target of the first link whose `rel` is "next". *out is empty if there is none. False
// if the header is malformed, so that it may hide a next page.
MUST_USE bool registry_parse_next_link(Arena *arena, Str header, Str *out);

// Reads Retry-After, which is a number of seconds or a date. `now` is in seconds since 1970.
MUST_USE bool registry_parse_retry_after(Str header, int64_t now, uint64_t *seconds);

// Reads a date in any of HTTP's three forms, as seconds since 1970.
MUST_USE bool registry_parse_date(Str text, int64_t *out);

// Reads a token service's reply. *seconds is how long the token lasts.
MUST_USE bool registry_parse_token(Arena *arena, Str body, Str *token, uint64_t *seconds);

// Whether `text` can be sent as a bearer token.
bool registry_is_token(Str text);

// The first error of a registry's reply as "CODE: message", short and printable, or empty if the
// body is of any other form. Registries quote requests, so the text ends before a URL's query, and
// a part that holds one of `secrets` is left out.
Str registry_parse_error(Arena *arena, Str body, const StrVec *secrets);
