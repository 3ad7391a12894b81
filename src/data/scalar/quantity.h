// data/scalar/quantity.h: Kubernetes' resource quantities, such as "500m" and "1.5Gi", held
// exactly.
//
// The API server keeps a quantity in 64 bits when its spelling promises that it fits, and as a big
// number otherwise. The choice shows (only the first kind can be an integer), so it is made the
// same way here. A Quantity is immutable, and may point into its text and into the arena.
#pragma once

#include "base/diag.h"
#include "data/scalar/decimal.h"

// The widest sum, in digits, that is worked out. Only absurd exponents come near it.
#define QUANTITY_MAX_DIGITS 4096

typedef enum {
    QUANTITY_DECIMAL,  // 12M
    QUANTITY_BINARY,   // 12Mi
    QUANTITY_EXPONENT, // 12e6
} QuantityStyle;

typedef struct {
    QuantityStyle style;
    bool is_big;
    int64_t scale; // the power of ten that the server counts in
    int64_t small; // unless `is_big`: the number, in those units
    Decimal big;   // if `is_big`: the number itself
    Str spelling;  // the text, if the server would keep it as it was written
} Quantity;

// NULL, or the server's message. With a full arena the result is zero.
const char *quantity_parse(Arena *arena, Str text, Quantity *out);

Quantity quantity_from_int(int64_t number);

int quantity_sign(const Quantity *quantity);
int quantity_compare(const Quantity *a, const Quantity *b); // -1, 0 or 1

// False if the result would be wider than QUANTITY_MAX_DIGITS.
MUST_USE bool quantity_add(Arena *arena, const Quantity *a, const Quantity *b, Quantity *out);
MUST_USE bool quantity_subtract(Arena *arena, const Quantity *a, const Quantity *b, Quantity *out);

// As on the server, this goes by spelling: it fails for "1000m" and for "1Pi".
MUST_USE bool quantity_to_int(const Quantity *quantity, int64_t *out);

// The server's approximation, which is not always the nearest double.
double quantity_to_double(const Quantity *quantity);

// As the server writes it.
void quantity_write(Buf *out, const Quantity *quantity);

// The string that the server stores for a field holding `text`: "0.5" becomes "500m".
// A failure has no span.
MUST_USE bool quantity_canonical(Arena *arena, Str text, Str *out, Diag *diag);

// The same for an entry of a resource list, which is first rounded up to thousandths.
MUST_USE bool quantity_canonical_milli(Arena *arena, Str text, Str *out, Diag *diag);
