#include "doctor/checks/responses/patch_advice.h"

#include "doctor/checks/fixes.h"

static bool has_unescaped_slash(Str path) {
    static const char *const maps[] = {"/annotations/", "/labels/", "/nodeSelector/", "/limits/",
                                       "/requests/"};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        size_t at = str_find(path, str_from(maps[i]));
        if (at != STR_NPOS && str_contains(str_skip(path, at + strlen(maps[i])), STR("/")))
            return true;
    }
    return false;
}

void advise_on_patch(DoctorFinding *finding, Str error, bool is_delete) {
    Str path = text_between(error, "path: \"", "\"");

    Str image = fix_describe_image(finding->report->arena, finding->webhook);

    finding_effect(finding, "such requests are refused, even under failurePolicy: Ignore");
    if (is_delete || str_contains(error, STR("attempted to modify")))
        finding_fix(finding,
                    "Take DELETE out of its rules, or make the webhook%.*s send no patch "
                    "for it.",
                    STR_ARG(image));
    else if (has_unescaped_slash(path))
        finding_fix(finding,
                    "Upgrade or mend the webhook%.*s: within a key, a patch must write '/' "
                    "as '~1' and '~' as '~0', and the map must exist first.",
                    STR_ARG(image));
    else
        finding_fix(finding,
                    "Upgrade or mend the webhook%.*s: it must create a missing map or list "
                    "before it adds to it, and remove only what is there.",
                    STR_ARG(image));
}
