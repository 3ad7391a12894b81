// cli/main.c: sets the process up, and runs the command line on a stack that is large enough.
#include "base/hash.h"
#include "cel/random.h"
#include "cli/commands.h"
#include "cli/plugin.h"
#include "data/value.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/random.h>

typedef struct {
    int argc;
    char **argv;
    ExitStatus status;
} Invocation;

static void *run(void *data) {
    Invocation *invocation = data;
    invocation->status = commands_run(invocation->argc, invocation->argv);
    return NULL;
}

// Runs the command on a new thread, whose stack size usher can choose. The main thread's stack
// depends on the user's ulimit.
static bool run_on_large_stack(Invocation *invocation, Diag *diag) {
    pthread_attr_t attributes;
    pthread_t thread;
    if (pthread_attr_init(&attributes) != 0)
        return diag_no_memory(diag);
    bool started = pthread_attr_setstacksize(&attributes, VALUE_STACK_SIZE) == 0 &&
                   pthread_create(&thread, &attributes, run, invocation) == 0;
    pthread_attr_destroy(&attributes);
    if (!started) {
        diag_set_fix(diag, "raise the limit on processes or on virtual memory (ulimit -u, -v)");
        return diag_fail(diag, NO_SPAN, "cannot start a thread with a stack of %zu MiB",
                         VALUE_STACK_SIZE / MIB);
    }
    // Block signals on the main thread, so that they are delivered to the thread that runs the
    // command.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_join(thread, NULL);
    return true;
}

static bool set_seeds(Diag *diag) {
    struct {
        uint64_t hash;
        CelRandomKey cel;
    } seeds;
    if (getrandom(&seeds, sizeof seeds, 0) != sizeof seeds)
        return diag_fail(diag, NO_SPAN, "the system gives no random numbers (getrandom failed)");
    hash_set_seed(seeds.hash);
    cel_random_set_key(&seeds.cel);
    return true;
}

// glibc would enlarge a thread's heap a page or two at a time, with a system call for each step.
// Pages that are not used take no memory.
static void start_heaps_large(void) {
#ifdef __GLIBC__
    mallopt(M_TOP_PAD, MIB); // NOLINT(concurrency-mt-unsafe): there is one thread
#endif
}

int main(int argc, char **argv) {
    Invocation invocation = {.argc = argc, .argv = argv};
    Diag diag = {0};
    start_heaps_large();
    plugin_detect(str_from(argv[0]));
    if (!set_seeds(&diag) || !run_on_large_stack(&invocation, &diag))
        return (int)command_fail(&diag);
    return (int)invocation.status;
}
