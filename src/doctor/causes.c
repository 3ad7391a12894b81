#include "doctor/causes.h"

#include "data/build.h"

static Value key_of(Arena *arena, const DoctorFinding *finding) {
    const DoctorWebhook *webhook = finding->webhook;
    Str server = finding->spans_servers
                     ? STR("")
                     : str_format(arena, "%.*s:%d", STR_ARG(webhook->host), (int)webhook->port);
    return value_string(str_format(arena, "%s %d %.*s %.*s", finding->id, (int)finding->severity,
                                   STR_ARG(server), STR_ARG(finding->summary)));
}

static void add_finding(DoctorCauseVec *causes, MapBuilder *positions, DoctorFinding *finding) {
    Arena *arena = positions->arena;
    Value key = finding->webhook ? key_of(arena, finding) : NO_VALUE;
    Value position = finding->webhook ? map_find(positions, key) : NO_VALUE;
    if (causes->len > 0 && value_exists(position)) {
        (void)VEC_PUSH(arena, &causes->items[position.integer], finding);
        return;
    }
    DoctorFindingVec cause = {0};
    if (VEC_PUSH(arena, &cause, finding) && VEC_PUSH(arena, causes, cause) && finding->webhook)
        map_put(positions, key, value_int((int64_t)causes->len - 1));
}

DoctorCauseVec doctor_causes(Arena *arena, const DoctorFindingVec *findings) {
    DoctorCauseVec causes = {0};
    MapBuilder positions = {.arena = arena};
    for (DoctorSeverity severity = SEVERITY_ERROR; severity <= SEVERITY_NOTE; severity++)
        for (size_t i = 0; i < findings->len; i++)
            if (findings->items[i]->severity == severity)
                add_finding(&causes, &positions, findings->items[i]);
    return causes;
}
