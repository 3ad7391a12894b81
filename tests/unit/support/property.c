#include "support/property.h"

#include "base/number.h"
#include "host/environment.h"

#include <inttypes.h>
#include <stdio.h>

// There if the program has sanitizers, whose reports end it without cmocka's knowing.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): their name for it
__attribute__((weak)) void __sanitizer_set_death_callback(void (*callback)(void));

static Arena arena = {.limit = 256 * MIB};
static uint64_t seed;
static bool in_case;

static uint64_t setting(const char *name, uint64_t usual) {
    Str text = environment_get(name);
    uint64_t number = usual;
    if (text.len && !number_parse_uint(text, 10, &number))
        fail_msg("%s must be a whole number", name);
    return number;
}

static void print_seed(void) {
    if (in_case)
        fprintf(stderr, "to repeat this case: PROPERTY_SEED=%" PRIu64 " PROPERTY_CASES=1\n", seed);
}

void property_run(void **state) {
    const Property *property = *state;
    if (__sanitizer_set_death_callback)
        __sanitizer_set_death_callback(print_seed);
    seed = setting("PROPERTY_SEED", 1);
    for (uint64_t left = setting("PROPERTY_CASES", property->cases); left > 0; left--, seed++) {
        in_case = true;
        property->check(&(Random){&arena, seed});
        assert_false(arena.exhausted);
        in_case = false;
        arena_reset(&arena);
    }
}

int property_end(void **state) {
    (void)state;
    print_seed();
    in_case = false;
    arena_free(&arena);
    return 0;
}
