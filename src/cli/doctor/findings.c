// cli/doctor/findings.c: writes each cause once, however many webhooks it affects.
#include "cli/doctor/page.h"

#include "data/build.h"

// Unless the page is verbose, these limit what further findings add to the first of their cause.
#define MAX_NAMES 3
#define MAX_CONFIGURATIONS 4
#define MAX_EVIDENCE 4
#define MAX_COMMANDS 8

// Distinct texts under distinct headings, both in the order in which they were first added.
typedef struct {
    Str heading;
    StrVec texts;
} OutlineSection;

typedef struct {
    MapBuilder index; // from a heading, or a heading and a text, to the section's position
    VEC(OutlineSection) sections;
} Outline;

// `text` may be empty, which adds only the heading.
static void outline_add(Outline *outline, Str heading, Str text) {
    Arena *arena = outline->index.arena;
    Value position = map_find(&outline->index, value_string(heading));
    if (!value_exists(position)) {
        if (!VEC_PUSH(arena, &outline->sections, (OutlineSection){heading}))
            return;
        position = value_int((int64_t)outline->sections.len - 1);
        map_put(&outline->index, value_string(heading), position);
    }
    Value key = value_string(str_format(arena, "%.*s\n%.*s", STR_ARG(heading), STR_ARG(text)));
    if (text.len == 0 || value_exists(map_find(&outline->index, key)))
        return;
    map_put(&outline->index, key, position);
    (void)VEC_PUSH(arena, &outline->sections.items[position.integer].texts, text);
}

static void write_rest(const DoctorPage *page, size_t count, const char *what) {
    if (count > 0)
        page_write_labelled(
            page, "",
            str_format(page->report->arena, "and %zu more %s: see --verbose", count, what));
}

static void write_subjects(const DoctorPage *page, const DoctorFindingVec *cause) {
    Arena *arena = page->report->arena;
    if (!cause->items[0]->webhook) {
        if (cause->items[0]->configuration.len)
            page_write_labelled(page, "about", cause->items[0]->configuration);
        return;
    }
    Outline places = {{.arena = arena}};
    for (size_t i = 0; i < cause->len; i++) {
        const DoctorFinding *finding = cause->items[i];
        Str resource = kubectl_resource_of(arena, finding->webhook->parent);
        if (finding->webhook->kind == WEBHOOK_CONVERSION)
            outline_add(&places, STR(""), str_concat(arena, STR("crd/"), finding->configuration));
        else
            outline_add(&places,
                        str_format(arena, ", in %.*s/%.*s", STR_ARG(resource),
                                   STR_ARG(finding->configuration)),
                        finding->webhook_name);
    }
    size_t shown = page_shown(page, places.sections.len, MAX_CONFIGURATIONS);
    for (size_t i = 0; i < shown; i++) {
        const OutlineSection *place = &places.sections.items[i];
        Str names = page_join(page, &place->texts, page_shown(page, place->texts.len, MAX_NAMES),
                              place->texts.len);
        page_write_labelled(page, i ? "" : "webhook",
                            place->heading.len
                                ? str_concat(arena, names, place->heading)
                                : str_concat(arena, STR("the conversion of "), names));
    }
    write_rest(page, places.sections.len - shown, "configurations");
}

static void write_headings(const DoctorPage *page, const char *label, const Outline *outline,
                           size_t most) {
    size_t shown = page_shown(page, outline->sections.len, most);
    for (size_t i = 0; i < shown; i++)
        page_write_labelled(page, i ? "" : label, outline->sections.items[i].heading);
    write_rest(page, outline->sections.len - shown, "like these");
}

static void write_evidence_and_effects(const DoctorPage *page, const DoctorFindingVec *cause) {
    Outline evidence = {{.arena = page->report->arena}}, effects = evidence;
    for (size_t i = 0; i < cause->len; i++) {
        const DoctorFinding *finding = cause->items[i];
        for (size_t j = 0; j < finding->evidence.len; j++)
            outline_add(&evidence, finding->evidence.items[j], STR(""));
        if (finding->effect.len)
            outline_add(&effects, finding->effect, STR(""));
    }
    write_headings(page, "evidence", &evidence,
                   size_max(cause->items[0]->evidence.len, MAX_EVIDENCE));
    write_headings(page, "effect", &effects, MAX_EVIDENCE);
}

// Each sentence of advice is written once, followed by the commands that any finding has for it.
static void write_fix(const DoctorPage *page, const DoctorFindingVec *cause) {
    Outline fix = {{.arena = page->report->arena}};
    for (size_t i = 0; i < cause->len; i++) {
        Str advice = STR("");
        for (size_t j = 0; j < cause->items[i]->fix.len; j++) {
            const DoctorFixLine *line = &cause->items[i]->fix.items[j];
            advice = line->is_verbatim ? advice : line->text;
            outline_add(&fix, advice, line->is_verbatim ? line->text : STR(""));
        }
    }
    const char *label = "fix";
    for (size_t i = 0; i < fix.sections.len; i++, label = "") {
        const OutlineSection *section = &fix.sections.items[i];
        if (section->heading.len) {
            page_write_labelled(page, label, section->heading);
            label = "";
        }
        size_t shown =
            page_shown(page, section->texts.len, size_max(cause->items[0]->fix.len, MAX_COMMANDS));
        for (size_t j = 0; j < shown; j++, label = "") {
            page_write_label(page, label);
            buf_add_cstr(page->out, "  ");
            page_paint(page, PAGE_CYAN, section->texts.items[j]);
            buf_add_char(page->out, '\n');
        }
        write_rest(page, section->texts.len - shown, "commands");
    }
}

void page_write_causes(const DoctorPage *page, const DoctorCauseVec *causes) {
    static const char *const colours[] = {
        [SEVERITY_ERROR] = PAGE_RED, [SEVERITY_WARNING] = PAGE_YELLOW, [SEVERITY_NOTE] = PAGE_CYAN};
    for (size_t i = 0; i < causes->len; i++) {
        const DoctorFinding *first = causes->items[i].items[0];
        page_paint(page, colours[first->severity],
                   str_format(page->report->arena, "%s[%s]", doctor_severity_name(first->severity),
                              first->id));
        buf_add_cstr(page->out, ": ");
        page_paint(page, PAGE_BOLD, first->summary);
        buf_add_char(page->out, '\n');
        write_subjects(page, &causes->items[i]);
        write_evidence_and_effects(page, &causes->items[i]);
        write_fix(page, &causes->items[i]);
        buf_add_char(page->out, '\n');
    }
}

void doctor_write_findings(Buf *out, const DoctorReport *report, DoctorTextStyle style) {
    DoctorCauseVec causes = doctor_causes(report->arena, &report->findings);
    style.verbose = true; // the commands that call this have no --verbose to show the rest
    page_write_causes(&(DoctorPage){out, report, style}, &causes);
}
