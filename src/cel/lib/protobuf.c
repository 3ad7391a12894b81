#include "cel/lib/protobuf.h"

#include "cel/function.h"

typedef struct {
    CelType type;
    const CelType *result;
    Value zero;
    bool narrow; // the message's value has 32 bits
} ProtobufMessage;

#define MESSAGE(name, ...)                                                                         \
    {                                                                                              \
        CEL_KIND_STRUCT, "google.protobuf." name,                                                  \
            .fields = (const CelField[]){__VA_ARGS__},                                             \
            .field_count = sizeof((const CelField[]){__VA_ARGS__}) / sizeof(CelField)              \
    }
#define WRAPPER(name, type) MESSAGE(name, {"value", type}), type

// clang-format off
static const ProtobufMessage messages[] = {
    {WRAPPER("BoolValue", CEL_BOOL), {VALUE_BOOL}},
    {WRAPPER("BytesValue", CEL_BYTES), {VALUE_BYTES, .chars = ""}},
    {WRAPPER("StringValue", CEL_STRING), {VALUE_STRING, .chars = ""}},
    {WRAPPER("DoubleValue", CEL_DOUBLE), {VALUE_DOUBLE}},
    {WRAPPER("FloatValue", CEL_DOUBLE), {VALUE_DOUBLE}, true},
    {WRAPPER("Int64Value", CEL_INT), {VALUE_INT}},
    {WRAPPER("Int32Value", CEL_INT), {VALUE_INT}, true},
    {WRAPPER("UInt64Value", CEL_UINT), {VALUE_UINT}},
    {WRAPPER("UInt32Value", CEL_UINT), {VALUE_UINT}, true},
    {MESSAGE("Duration", {"seconds", CEL_INT}, {"nanos", CEL_INT}), CEL_DURATION, {VALUE_DURATION}},
    {MESSAGE("Timestamp", {"seconds", CEL_INT}, {"nanos", CEL_INT}), CEL_TIMESTAMP,
     {VALUE_TIMESTAMP}},
};
// clang-format on

const CelType *cel_protobuf_type(Str name) {
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        if (str_is(name, messages[i].type.name))
            return &messages[i].type;
    return NULL;
}

const CelType *cel_protobuf_result(const CelType *type) {
    return type->field ? type : ((const ProtobufMessage *)type)->result;
}

static Value narrowed(Value value) {
    if (value.kind == VALUE_DOUBLE)
        return value_double((float)value_as_double(value));
    if (value.kind == VALUE_UINT)
        return value.uinteger <= UINT32_MAX ? value
                                            : cel_error_from(STR("unsigned integer overflow"));
    bool fits = value.integer >= INT32_MIN && value.integer <= INT32_MAX;
    return fits ? value : cel_error_from(STR("integer overflow"));
}

static Value make_time(CelEval *eval, Value zero, Value fields) {
    Value seconds = value_field(fields, "seconds"), nanos = value_field(fields, "nanos");
    if (zero.kind == VALUE_DURATION &&
        __builtin_mul_overflow(seconds.integer, 1000000000, &seconds.integer))
        return cel_error_from(STR("integer overflow"));
    // cel_add checks the range of a timestamp. This test only keeps that addition from overflowing.
    if (zero.kind == VALUE_TIMESTAMP &&
        (seconds.integer < -INT64_MAX / 2 || seconds.integer > INT64_MAX / 2))
        return cel_error_from(STR("timestamp overflow"));
    zero.integer = seconds.integer;
    return cel_add(eval, zero, cel_duration(nanos.integer));
}

Value cel_protobuf_make(CelEval *eval, const CelType *type, Value fields) {
    const ProtobufMessage *message = (const ProtobufMessage *)type;
    for (size_t i = 0; i < fields.len; i++)
        if (cel_type_of(fields.members[i].value)->kind != type->fields[0].type->kind)
            return cel_error(eval, "field type conversion error for %s.%.*s", type->name,
                             STR_ARG(value_str(fields.members[i].key)));
    if (type->field_count > 1)
        return make_time(eval, message->zero, fields);
    Value value = fields.len ? fields.members[0].value : message->zero;
    value = message->narrow ? narrowed(value) : value;
    if (!cel_is_error(value))
        return value;
    return cel_error(eval, "field type conversion error for %s.value value type: %.*s", type->name,
                     STR_ARG(cel_error_text(value)));
}
