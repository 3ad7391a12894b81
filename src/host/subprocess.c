#include "host/subprocess.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_OUTPUT MIB
// A program may leave a child process that holds the pipe open, so that no end of file follows its
// exit. The rest of its output is read for this long.
#define DRAIN_MS 200

struct Subprocess {
    SubprocessDone *done; // NULL once the run is over
    void *data;
    Arena arena;
    Buf output;
    uv_process_t process;
    uv_pipe_t pipe;
    uv_timer_t timer;
    int open_handles;
    bool exited, output_ended;
    char exit_failure[32]; // empty if it exited with status 0
    char incoming[4096];
};

static void on_closed(uv_handle_t *handle) {
    Subprocess *run = handle->data;
    if (--run->open_handles > 0)
        return;
    arena_free(&run->arena);
    free(run);
}

// The process handle stays open until the process has exited, so that libuv reaps it.
void subprocess_cancel(Subprocess *run) {
    if (!run)
        return;
    run->done = NULL;
    uv_close((uv_handle_t *)&run->pipe, on_closed);
    uv_close((uv_handle_t *)&run->timer, on_closed);
    if (!run->exited)
        uv_process_kill(&run->process, SIGKILL);
}

static void finish(Subprocess *run, const char *failure, bool has_exited) {
    SubprocessDone *done = run->done;
    subprocess_cancel(run);
    done(run->data, &(SubprocessResult){failure, has_exited, buf_str(&run->output)});
}

static void finish_after_exit(Subprocess *run) {
    finish(run, run->exit_failure[0] ? run->exit_failure : NULL, true);
}

static void on_timer(uv_timer_t *timer) {
    Subprocess *run = timer->data;
    if (run->exited)
        finish_after_exit(run);
    else
        finish(run, "did not finish in time, and was killed", false);
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal_number) {
    Subprocess *run = process->data;
    run->exited = true;
    uv_close((uv_handle_t *)process, on_closed);
    if (!run->done)
        return;
    if (status != 0 || signal_number != 0)
        snprintf(run->exit_failure, sizeof run->exit_failure, "%s %d",
                 signal_number ? "died of signal" : "exited with status",
                 signal_number ? signal_number : (int)status);
    if (run->output_ended)
        finish_after_exit(run);
    else
        uv_timer_start(&run->timer, on_timer, DRAIN_MS, 0);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *out) {
    (void)suggested;
    Subprocess *run = handle->data;
    *out = uv_buf_init(run->incoming, sizeof run->incoming);
}

static void on_output(uv_stream_t *pipe, ssize_t count, const uv_buf_t *bytes) {
    Subprocess *run = pipe->data;
    if (count < 0) {
        run->output_ended = true;
        if (run->exited)
            finish_after_exit(run);
        return;
    }
    buf_add(&run->output, (Str){bytes->base, (size_t)count});
    if (run->output.len > MAX_OUTPUT || run->output.failed)
        finish(run, "printed more than 1 MiB", false);
}

// Adds NAME=VALUE to the `*count` variables, replacing any variable of the same name.
static void set_variable(char **variables, size_t *count, Str variable) {
    Str prefix = str_slice(variable, 0, str_find_char(variable, '=') + 1);
    size_t at = 0;
    while (at < *count && !str_has_prefix(str_from(variables[at]), prefix))
        at++;
    variables[at] = (char *)str_chars(variable);
    *count = size_max(*count, at + 1);
}

static char **make_environment(Arena *arena, const StrVec *added) {
    size_t count = 0;
    while (environ[count])
        count++;
    char **variables = ARENA_NEW(arena, char *, count + added->len + 1);
    if (!variables)
        return NULL;
    memcpy(variables, environ, count * sizeof *variables);
    for (size_t i = 0; i < added->len; i++)
        set_variable(variables, &count, str_copy(arena, added->items[i]));
    return variables;
}

static char **make_arguments(Arena *arena, const SubprocessOptions *options) {
    char **arguments = ARENA_NEW(arena, char *, options->args.len + 2);
    for (size_t i = 0; arguments && i <= options->args.len; i++) {
        Str argument = i ? options->args.items[i - 1] : options->command;
        arguments[i] = (char *)str_chars(str_copy(arena, argument));
    }
    return arguments;
}

// Returns the reading end of a pipe that holds `input`, or libuv's error. Writing before the
// program starts can neither block nor raise SIGPIPE.
static int open_input(Str input) {
    int ends[2];
    if (input.len > PIPE_BUF)
        return UV_E2BIG;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return uv_translate_sys_error(errno);
    bool is_written = write(ends[1], input.ptr, input.len) == (ssize_t)input.len;
    close(ends[1]);
    if (is_written)
        return ends[0];
    close(ends[0]);
    return UV_EIO;
}

// `input` is the descriptor for its standard input, or -1 for none.
static int spawn(Subprocess *run, const SubprocessOptions *options, int input) {
    uv_stdio_container_t stdio[] = {
        {.flags = input >= 0 ? UV_INHERIT_FD : UV_IGNORE, .data.fd = input},
        {.flags = UV_CREATE_PIPE | UV_WRITABLE_PIPE, .data.stream = (uv_stream_t *)&run->pipe},
        {.flags = UV_INHERIT_FD, .data.fd = STDERR_FILENO},
    };
    uv_process_options_t process = {.exit_cb = on_process_exit,
                                    .args = make_arguments(&run->arena, options),
                                    .env = make_environment(&run->arena, &options->env),
                                    .stdio_count = COUNT_OF(stdio),
                                    .stdio = stdio};
    if (!process.args || run->arena.exhausted)
        return UV_ENOMEM;
    process.file = process.args[0];
    int status = uv_spawn(run->pipe.loop, &run->process, &process);
    run->process.data = run;
    run->open_handles++;
    if (status < 0)
        uv_close((uv_handle_t *)&run->process, on_closed);
    return status;
}

static int spawn_with_input(Subprocess *run, const SubprocessOptions *options) {
    if (options->inherits_stdin || options->input.len == 0)
        return spawn(run, options, options->inherits_stdin ? STDIN_FILENO : -1);
    int input = open_input(options->input);
    if (input < 0)
        return input;
    int status = spawn(run, options, input);
    close(input);
    return status;
}

int subprocess_start(uv_loop_t *loop, const SubprocessOptions *options, SubprocessDone *done,
                     void *data, Subprocess **out) {
    Subprocess *run = malloc(sizeof *run);
    if (!run)
        return UV_ENOMEM;
    *run = (Subprocess){.done = done, .data = data, .open_handles = 2};
    run->arena = arena_make(32 * MAX_OUTPUT);
    run->output = buf_in(&run->arena);
    uv_pipe_init(loop, &run->pipe, 0);
    uv_timer_init(loop, &run->timer);
    run->pipe.data = run->timer.data = run;
    int status = spawn_with_input(run, options);
    if (status < 0) {
        run->exited = true;
        subprocess_cancel(run);
        return status;
    }
    uv_read_start((uv_stream_t *)&run->pipe, lend_buffer, on_output);
    uv_timer_start(&run->timer, on_timer, options->timeout_ms, 0);
    *out = run;
    return 0;
}
