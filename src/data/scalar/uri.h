// data/scalar/uri.h: URLs, read as Go's net/url reads them, with its error texts.
// A Uri points into the text that it was read from, and into the arena.
#pragma once

#include "base/buf.h"
#include "data/value.h"

typedef struct {
    Str scheme;                // in lower case
    Str opaque;                // what follows the scheme when no slash does, as in mailto:
    Str user, password, host;  // decoded; the host has its brackets and port
    Str path, query, fragment; // as written
    bool has_authority, has_user, has_password, has_query;
} Uri;

// Go's ParseRequestURI: the text must have a scheme, start with a slash, or be "*".
MUST_USE bool uri_check_request(Arena *arena, Str text, Str *error);

// Go's Parse, which also takes relative references and knows of fragments.
MUST_USE bool uri_parse(Arena *arena, Str text, Uri *out, Str *error);

// Splits the host into a hostname without brackets, and a port. A missing part is empty.
void uri_split_host(const Uri *uri, Str *hostname, Str *port);

void uri_add_escaped_path(Buf *out, const Uri *uri);

// A map from each key of the query to a list of its values. Malformed pairs are left out.
Value uri_query(Arena *arena, const Uri *uri);

void uri_write(Buf *out, const Uri *uri);
