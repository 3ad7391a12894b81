#include "cel/eval.h"

#include "base/utf8.h"

#include <math.h>

Value cel_stop(CelEval *eval, CelStop reason) {
    static const Str texts[] = {
        [CEL_OVER_BUDGET] = STR_INIT("operation cancelled: actual cost limit exceeded"),
        [CEL_OVER_STEP_LIMIT] = STR_INIT("operation cancelled: it would take too long"),
        [CEL_OUT_OF_MEMORY] = STR_INIT("operation cancelled: the memory limit was reached"),
        [CEL_CANCELLED] = STR_INIT("operation cancelled: the request has no verdict"),
    };
    if (eval->stop == CEL_RUNNING)
        eval->stop = reason;
    return cel_error_with_code(CEL_ERROR_STOPPED, texts[eval->stop]);
}

bool cel_charge(CelEval *eval, uint64_t cost) {
    // Saturate at half the range, so that the evaluator's small unchecked additions cannot
    // overflow.
    const uint64_t most = UINT64_MAX / 2;
    eval->cost = cost < most && eval->cost < most ? eval->cost + cost : most;
    if (eval->cost <= eval->cost_limit)
        return true;
    cel_stop(eval, CEL_OVER_BUDGET);
    return false;
}

bool cel_count_tree_steps(CelEval *eval, Value value) {
    bool ok = cel_count_steps(eval, 1);
    for (size_t i = 0; ok && i < value_item_count(value); i++)
        ok = cel_count_tree_steps(eval, value.items[i]);
    for (size_t i = 0; ok && i < value_member_count(value); i++)
        ok = cel_count_tree_steps(eval, value.members[i].key) &&
             cel_count_tree_steps(eval, value.members[i].value);
    return ok;
}

uint64_t cel_cost_size(Value value) {
    switch (value.kind) {
    case VALUE_STRING:
        return utf8_count(value_str(value));
    case VALUE_BYTES:
    case VALUE_LIST:
    case VALUE_MAP:
        return value.len;
    case VALUE_OPAQUE:
        return cel_type_of(value)->cost_size ? cel_type_of(value)->cost_size(value) : 1;
    default:
        return 1;
    }
}

uint64_t cel_cost_scale(uint64_t size, double factor) {
    double cost = ceil((double)size * factor);
    return cost < 0x1p63 ? (uint64_t)cost : UINT64_MAX;
}

uint64_t cel_cost_product(uint64_t a, uint64_t b) {
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

uint64_t cel_cost_scan(const Value *args, size_t count) {
    (void)count;
    return cel_cost_scale(cel_cost_size(args[0]), CEL_SCAN_FACTOR);
}
