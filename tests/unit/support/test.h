// support/test.h: what every unit test includes.
#pragma once

// cmocka needs these before it.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef expect_value // one of its mocking macros, which these tests do not use

#include "data/node.h"

// An arena that lasts until the test program ends.
Arena *test_arena(void);

// These fail the test on bad input.
Value test_json(const char *text);
Value test_yaml(const char *text);
NodeVec test_documents(const char *text); // as if from a file called test.yaml

// `what` names the case in a failure, which also prints both sides.
void expect_text(const char *what, Str got, const char *want);
void expect_contains(const char *what, Str got, const char *part);
void expect_value(const char *what, Value got, Value want);
void expect_json(const char *what, Value got, const char *want_json);
