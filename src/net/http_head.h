// net/http_head.h: the grammar of a message's head. For net/http.c alone.
#pragma once

#include "net/http.h"

// `text` runs from the start line through the blank line. Sets the parser's head, or its error.
MUST_USE bool http_head_parse(HttpParser *parser, Str text);

// Sets the parser's error and gives false.
bool http_parser_fail(HttpParser *parser, int status, const char *error);
