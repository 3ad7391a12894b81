// support/property.h: tests that a claim holds for many random cases.
//
// Each case has a seed of its own, counted up from PROPERTY_SEED (1), and a failure prints it.
// PROPERTY_CASES replaces each test's own number of cases.
#pragma once

#include "support/random.h"
#include "support/test.h"

typedef struct {
    void (*check)(Random *random); // the arena is emptied after each case
    uint64_t cases;
} Property;

// A row for cmocka_run_group_tests.
#define PROPERTY(check, cases)                                                                     \
    {                                                                                              \
#check, property_run, NULL, property_end, &(Property) {                                    \
            (check), (cases)                                                                       \
        }                                                                                          \
    }

void property_run(void **state);
int property_end(void **state);
