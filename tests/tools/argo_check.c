// Runs argo_check_alone against the cluster of $KUBECONFIG, and prints the commands of its fixes.
#include "doctor/argo.h"
#include "host/clock.h"

#include <stdio.h>

int main(void) {
    Arena arena = arena_make(64 * MIB);
    KubeConfig config;
    KubeSession *session;
    Report *report = NULL;
    Diag diag = {0};
    bool ran = kube_config_load(&arena, &(KubeChoice){0}, &config, &diag) &&
               kube_session_open(&arena, &config, &session, &diag) &&
               argo_check_alone(&arena, session, &(DoctorOptions){0}, clock_unix_seconds(), &report,
                                &diag);
    if (!ran)
        fprintf(stderr, "%s\n", diag.message);
    for (size_t i = 0; ran && i < report->findings.len; i++) {
        const Finding *finding = report->findings.items[i];
        for (size_t j = 0; j < finding->fix.len; j++)
            if (finding->fix.items[j].is_command)
                printf("%.*s\n", STR_ARG(finding->fix.items[j].text));
    }
    arena_free(&arena);
    return ran ? 0 : 2;
}
