#include "webhook/limits.h"

// The program with its libraries, and one thread's stack once the most deeply nested object has
// filled it.
#define PROGRAM_MEMORY (8 * MIB)
#define STACK_MEMORY (4 * MIB)

// What OpenSSL may hold for one connection: its state, and one TLS record in each direction.
// During the handshake it may also hold a ClientHello of the largest size.
#define CONNECTION_MEMORY (64 * KIB)
#define NEW_CONNECTION_MEMORY (192 * KIB)

// The rest of the memory is divided into sixteenths. Policies and caches have what is left over.
enum {
    PARTS = 16,
    PARTS_FOR_EVALUATION = 6,
    PARTS_FOR_BODIES = 2,
    PARTS_FOR_CONNECTIONS = 2,
    PARTS_FOR_NEW_CONNECTIONS = 2,
    PARTS_FOR_BUFFERS = 1,
    PARTS_FOR_POLICY_VALIDATOR = 2,
};

#define SMALLEST_PART MIB
#define SMALLEST_IMAGE_MEMORY (4 * MIB)

static void lower(size_t *limit, size_t most) {
    *limit = size_min(*limit, most);
}

// An even split between the threads would leave none of them enough for a costly review. So most of
// the memory forms one large share, which the threads take turns to use.
static void share_evaluation_memory(WebhookLimits *limits, size_t memory, size_t threads) {
    if (threads == 1 || limits->request_memory <= memory / threads) {
        lower(&limits->request_memory, memory);
        return;
    }
    lower(&limits->request_memory, memory / 4 * 3);
    limits->thread_memory = (memory - limits->request_memory) / threads;
}

size_t webhook_limits_least_memory(size_t threads) {
    return PROGRAM_MEMORY + threads * STACK_MEMORY + PARTS * SMALLEST_PART;
}

WebhookLimits webhook_limits_within(size_t memory, size_t threads) {
    size_t spare = size_max(memory, webhook_limits_least_memory(threads)) -
                   webhook_limits_least_memory(threads);
    size_t part = SMALLEST_PART + spare / PARTS;
    WebhookLimits limits = WEBHOOK_DEFAULT_LIMITS;
    limits.memory = memory;
    share_evaluation_memory(&limits, PARTS_FOR_EVALUATION * part, threads);
    lower(&limits.bodies, PARTS_FOR_BODIES * part);
    lower(&limits.body, limits.bodies);
    lower(&limits.connections, PARTS_FOR_CONNECTIONS * part / CONNECTION_MEMORY);
    lower(&limits.new_connections, PARTS_FOR_NEW_CONNECTIONS * part / NEW_CONNECTION_MEMORY);
    lower(&limits.buffers, PARTS_FOR_BUFFERS * part);
    lower(&limits.policy_validator_memory, PARTS_FOR_POLICY_VALIDATOR * part);
    lower(&limits.image_memory, size_max(part / 2, SMALLEST_IMAGE_MEMORY));
    return limits;
}
