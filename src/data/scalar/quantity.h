// data/scalar/quantity.h: Kubernetes' resource quantities, such as "500m" and "1.5Gi", held
// exactly.
//
// The API server stores a quantity in 64 bits if the way it is written guarantees that it fits, and
// as a big number otherwise. Policies can see the difference, because only the first form can be
// converted to an integer, so usher makes the same choice. A Quantity is immutable, and may point
// into its text and into the arena.
#pragma once

#include "base/diag.h"
#include "data/scalar/decimal.h"

// The most digits that a sum may have. Only absurd exponents come near this limit.
#define QUANTITY_MAX_DIGITS 4096

typedef enum {
    QUANTITY_DECIMAL,  // 12M
    QUANTITY_BINARY,   // 12Mi
    QUANTITY_EXPONENT, // 12e6
} QuantityStyle;

typedef struct {
    QuantityStyle style;
    bool is_big;
    int64_t scale; // the API server counts in units of 10^scale
    int64_t small; // unless `is_big`: the number, in those units
    Decimal big;   // if `is_big`: the number itself
    Str spelling;  // the original text, if the API server would keep it as written
} Quantity;

// Returns NULL on success, or else the API server's error message. If the arena is full, the
// quantity is zero.
const char *quantity_parse(Arena *arena, Str text, Quantity *out);

Quantity quantity_from_int(int64_t number);

int quantity_sign(const Quantity *quantity);
int quantity_compare(const Quantity *a, const Quantity *b); // -1, 0 or 1

// False if the result would be wider than QUANTITY_MAX_DIGITS.
MUST_USE bool quantity_add(Arena *arena, const Quantity *a, const Quantity *b, Quantity *out);
MUST_USE bool quantity_subtract(Arena *arena, const Quantity *a, const Quantity *b, Quantity *out);

// As in the API server, success depends on how the quantity was written: this fails for "1000m" and
// for "1Pi".
MUST_USE bool quantity_to_int(const Quantity *quantity, int64_t *out);

// The API server's approximation, which is not always the nearest double.
double quantity_to_double(const Quantity *quantity);

// Appends the quantity in the API server's canonical form.
void quantity_write(Buf *out, const Quantity *quantity);

// The string that the API server stores for `text` as an entry of a resource list: rounded up to
// thousandths, and in canonical form, so "0.5" becomes "500m". A failure has no span.
MUST_USE bool quantity_canonical_milli(Arena *arena, Str text, Str *out, Diag *diag);
