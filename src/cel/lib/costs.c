#include "cel/lib/costs.h"

// The API server assumes that a term of a regular expression is four characters long.
#define PATTERN_FACTOR 0.25

// The fixed cost of hashing the padded last block and writing the hex digits.
#define DIGEST_COST 10

uint64_t cel_cost_read(const Value *args, size_t count) {
    (void)count;
    return 1 + cel_cost_scale(value_str(args[0]).len, CEL_SCAN_FACTOR);
}

uint64_t cel_cost_parse(const Value *args, size_t count) {
    return 2 * cel_cost_read(args, count);
}

uint64_t cel_cost_digest(const Value *args, size_t count) {
    return DIGEST_COST + cel_cost_read(args, count);
}

uint64_t cel_cost_scan_twice(const Value *args, size_t count) {
    (void)count;
    return cel_cost_scale(2 * cel_cost_size(args[0]), CEL_SCAN_FACTOR);
}

static uint64_t traverse(Value value) {
    if (value.kind == VALUE_STRING || value.kind == VALUE_BYTES)
        return (uint64_t)(value.len * CEL_SCAN_FACTOR);
    if (!value_is_collection(value))
        return 1;
    uint64_t cost = 0;
    for (size_t i = 0; i < value_item_count(value); i++)
        cost += traverse(value.items[i]);
    for (size_t i = 0; i < value_member_count(value); i++)
        cost += traverse(value.members[i].key) + traverse(value.members[i].value);
    return cost;
}

uint64_t cel_cost_traverse(const Value *args, size_t count) {
    (void)count;
    return traverse(args[0]);
}

uint64_t cel_cost_match(Value text, uint64_t pattern_size) {
    return cel_cost_product(cel_cost_scale(cel_cost_size(text) + 1, CEL_SCAN_FACTOR),
                            cel_cost_scale(pattern_size, PATTERN_FACTOR));
}
