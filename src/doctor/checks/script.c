#include "doctor/checks/script.h"

#include "data/build.h"
#include "doctor/checks.h"
#include "doctor/checks/fixes.h"
#include "doctor/evidence/namesakes.h"

#define RUN_AGAIN "Run doctor again after that fix."

typedef struct {
    DoctorFinding *finding;
    size_t line; // an index, because the finding's lines may move
} ScriptCommand;

typedef VEC(ScriptCommand) ScriptCommandVec;

// The commands that have been accepted so far, grouped by the object that they change.
typedef struct {
    Arena *arena;
    MapBuilder index;          // from an object to its position in `objects`
    ScriptCommandVec *objects; // with room for one for each line of each finding
} Script;

static DoctorFixLine *line_of(ScriptCommand command) {
    return &command.finding->fix.items[command.line];
}

static bool is_change(const DoctorFixLine *line) {
    return line->is_command && line->change.object.len;
}

// NULL if the arena is full.
static ScriptCommandVec *commands_for(Script *script, Str object) {
    Value key = value_string(object);
    if (!value_exists(map_find(&script->index, key)))
        map_put(&script->index, key, value_int((int64_t)script->index.len));
    Value position = map_find(&script->index, key);
    return value_exists(position) ? &script->objects[position.integer] : NULL;
}

// Whether the first JSON Pointer is the second, or a parent of it.
static bool contains(Str outer, Str inner) {
    return str_take_prefix(&inner, outer) && (inner.len == 0 || inner.ptr[0] == '/');
}

// Removing a webhook moves up those after it, and a patch finds its webhook by position.
static bool is_moved_by(const DoctorChange *removal, const DoctorChange *other) {
    return other->kind != CHANGE_REMOVES && removal->webhook && other->webhook &&
           other->webhook->index > removal->webhook->index;
}

static bool conflicts(const DoctorChange *earlier, const DoctorChange *later) {
    if (earlier->kind == CHANGE_REMOVES)
        return contains(earlier->field, later->field) || is_moved_by(earlier, later);
    if (later->kind == CHANGE_APPENDS ||
        (earlier->kind == CHANGE_STARTS_LIST && later->kind == CHANGE_STARTS_LIST))
        return false;
    return contains(earlier->field, later->field) || contains(later->field, earlier->field);
}

// The finding whose command conflicts with one of this finding's, or NULL.
static const DoctorFinding *find_conflict(Script *script, const DoctorFinding *finding) {
    for (size_t i = 0; i < finding->fix.len; i++) {
        const DoctorFixLine *line = &finding->fix.items[i];
        ScriptCommandVec *others =
            is_change(line) ? commands_for(script, line->change.object) : NULL;
        for (size_t j = 0; others && j < others->len; j++) {
            const DoctorFixLine *other = line_of(others->items[j]);
            if (!str_eq(other->text, line->text) && conflicts(&other->change, &line->change))
                return others->items[j].finding;
        }
    }
    return NULL;
}

static void add_command(Script *script, ScriptCommand command) {
    DoctorFixLine *line = line_of(command);
    ScriptCommandVec *others = commands_for(script, line->change.object);
    for (size_t i = 0; others && i < others->len; i++) {
        if (line->change.kind != CHANGE_STARTS_LIST &&
            str_eq(line_of(others->items[i])->text, line->text)) {
            line->is_command = !line->change.fails_if_repeated;
            return;
        }
    }
    if (others)
        (void)VEC_PUSH(script->arena, others, command);
}

static bool removes(const DoctorFinding *finding) {
    for (size_t i = 0; i < finding->fix.len; i++)
        if (is_change(&finding->fix.items[i]) &&
            finding->fix.items[i].change.kind == CHANGE_REMOVES)
            return true;
    return false;
}

// Another error of the finding's webhook or policy, for which the requests that it gets may fail.
// The error of a namesake counts, if it may be this webhook's.
static const DoctorFinding *find_other_fault(const DoctorReport *report,
                                             const DoctorFinding *finding) {
    const DoctorWebhook *namesake =
        finding->webhook ? namesake_in_doubt(report->arena, report->evidence, finding->webhook)
                         : NULL;
    if (namesake && doctor_call_fault(report, namesake))
        return doctor_call_fault(report, namesake);
    for (size_t i = 0; i < report->findings.len; i++) {
        const DoctorFinding *other = report->findings.items[i];
        if (other->severity == SEVERITY_ERROR && !other->widens &&
            other->webhook == finding->webhook &&
            str_eq(other->configuration, finding->configuration))
            return other;
    }
    return NULL;
}

static void add_finding(Script *script, DoctorFinding *finding) {
    const DoctorFinding *fault =
        finding->widens ? find_other_fault(finding->report, finding) : NULL;
    const DoctorFinding *rival = fault ? NULL : find_conflict(script, finding);
    if (fault)
        finding_withhold(finding, "Mend %s first, or more requests will fail. " RUN_AGAIN,
                         fault->id);
    else if (rival)
        finding_withhold(finding, "The fix of %s changes the same object. " RUN_AGAIN, rival->id);
    for (size_t i = 0; i < finding->fix.len; i++)
        if (is_change(&finding->fix.items[i]))
            add_command(script, (ScriptCommand){finding, i});
}

static bool start_same_list(const DoctorChange *a, const DoctorChange *b) {
    return a->kind == CHANGE_STARTS_LIST && b->kind == CHANGE_STARTS_LIST &&
           str_eq(a->field, b->field);
}

// Each of several commands that start one list would drop the items of the others. So they all
// become the same command, which writes every item.
static void merge_lists(Arena *arena, const ScriptCommandVec *commands) {
    for (size_t i = 0; i < commands->len; i++) {
        DoctorFixLine *line = line_of(commands->items[i]);
        ListBuilder items = {.arena = arena};
        for (size_t j = 0; line->change.kind == CHANGE_STARTS_LIST && j < commands->len; j++)
            if (start_same_list(&line->change, &line_of(commands->items[j])->change))
                list_add(&items, line_of(commands->items[j])->change.item);
        if (items.len > 1)
            line->text = fix_list_command(commands->items[i].finding->report, &line->change,
                                          list_finish(&items));
    }
}

void doctor_reconcile_commands(DoctorReport *report) {
    size_t lines = 1;
    for (size_t i = 0; i < report->findings.len; i++)
        lines += report->findings.items[i]->fix.len;
    Script script = {
        report->arena, {.arena = report->arena}, ARENA_NEW(report->arena, ScriptCommandVec, lines)};
    if (!script.objects)
        return;
    // Removals go first wherever they are printed, since it is pointless to mend what is removed.
    for (int removals = 1; removals >= 0; removals--)
        for (DoctorSeverity severity = SEVERITY_ERROR; severity <= SEVERITY_WARNING; severity++)
            for (size_t i = 0; i < report->findings.len; i++)
                if (report->findings.items[i]->severity == severity &&
                    removes(report->findings.items[i]) == removals)
                    add_finding(&script, report->findings.items[i]);
    for (size_t i = 0; i < script.index.len; i++)
        merge_lists(report->arena, &script.objects[i]);
    // A note needs no action, so a script should take none.
    for (size_t i = 0; i < report->notes.len; i++)
        finding_only_suggest(report->notes.items[i]);
}
