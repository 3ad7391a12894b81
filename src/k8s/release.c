#include "k8s/release.h"

#include "base/number.h"

// The oldest release that usher is written for.
#define OLDEST_RELEASE 22
#define RELEASE_LIMIT 1000

bool release_parse(Str text, int *out, Diag *diag) {
    Str rest = text, minor;
    str_take_prefix(&rest, STR("v"));
    bool is_one = str_take_prefix(&rest, STR("1."));
    str_cut(rest, '.', &minor, &rest);
    str_take_suffix(&minor, STR("+"));
    uint64_t release;
    if (!is_one || !number_parse_uint(minor, 10, &release) || release < OLDEST_RELEASE ||
        release >= RELEASE_LIMIT)
        return diag_fail(diag, NO_SPAN, "must be 1.%d or later, written like 1.34, not '%.*s'",
                         OLDEST_RELEASE, STR_ARG(text));
    *out = (int)release;
    return true;
}
