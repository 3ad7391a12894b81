#include "report/junit.h"

#include "report/markup.h"

static const char *const outcome_tags[JUNIT_OUTCOME_COUNT] = {
    [JUNIT_FAILURE] = "failure",
    [JUNIT_ERROR] = "error",
    [JUNIT_SKIPPED] = "skipped",
};

// Closes the start tag that has been begun, and writes the text and the end of the element.
static void add_content(Buf *out, const char *tag, Str text) {
    if (!text.len) {
        buf_add_cstr(out, "/>\n");
        return;
    }
    buf_add_char(out, '>');
    markup_add_text(out, text);
    buf_printf(out, "</%s>\n", tag);
}

static void add_counts(Buf *out, const size_t counts[JUNIT_OUTCOME_COUNT]) {
    size_t tests = 0;
    for (size_t i = 0; i < JUNIT_OUTCOME_COUNT; i++)
        tests += counts[i];
    buf_printf(out, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\"", tests,
               counts[JUNIT_FAILURE], counts[JUNIT_ERROR], counts[JUNIT_SKIPPED]);
}

static void end_suite(Junit *junit) {
    if (!junit->suite_is_open)
        return;
    Buf *out = &junit->suites;
    buf_add_cstr(out, "  <testsuite");
    markup_add_attribute(out, "name", buf_str(&junit->suite_name));
    add_counts(out, junit->in_suite);
    buf_add_cstr(out, ">\n");
    buf_add(out, buf_str(&junit->cases));
    buf_add_cstr(out, "  </testsuite>\n");
    out->failed |= junit->suite_name.failed || junit->cases.failed;
    buf_clear(&junit->suite_name);
    buf_clear(&junit->cases);
    memset(junit->in_suite, 0, sizeof junit->in_suite);
    junit->suite_is_open = false;
}

void junit_begin_suite(Junit *junit, Str name) {
    end_suite(junit);
    buf_add(&junit->suite_name, name);
    junit->suite_is_open = true;
}

static void add_children(Buf *out, const JunitCase *test) {
    const char *tag = outcome_tags[test->outcome];
    if (tag) {
        buf_printf(out, "      <%s", tag);
        if (test->message.len)
            markup_add_attribute(out, "message", test->message);
        add_content(out, tag, test->details);
    }
    if (test->output.len) {
        buf_add_cstr(out, "      <system-out");
        add_content(out, "system-out", test->output);
    }
}

void junit_add(Junit *junit, const JunitCase *test) {
    if (!junit->suite_is_open)
        junit_begin_suite(junit, test->classname);
    junit->in_suite[test->outcome]++;
    junit->in_all[test->outcome]++;

    Buf *out = &junit->cases;
    buf_add_cstr(out, "    <testcase");
    markup_add_attribute(out, "name", test->name);
    markup_add_attribute(out, "classname", test->classname);
    if (test->file.len)
        markup_add_attribute(out, "file", test->file);
    if (test->line)
        buf_printf(out, " line=\"%zu\"", test->line);
    if (test->outcome == JUNIT_PASSED && !test->output.len) {
        buf_add_cstr(out, "/>\n");
        return;
    }
    buf_add_cstr(out, ">\n");
    add_children(out, test);
    buf_add_cstr(out, "    </testcase>\n");
}

void junit_finish(Junit *junit, Str name, Buf *out) {
    end_suite(junit);
    buf_add_cstr(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites");
    markup_add_attribute(out, "name", name);
    add_counts(out, junit->in_all);
    buf_add_cstr(out, ">\n");
    buf_add(out, buf_str(&junit->suites));
    buf_add_cstr(out, "</testsuites>\n");
    out->failed |= junit->suites.failed;
    buf_free(&junit->suites);
    buf_free(&junit->suite_name);
    buf_free(&junit->cases);
    *junit = (Junit){0};
}
