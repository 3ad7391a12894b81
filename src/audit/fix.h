// audit/fix.h: patches an object with what mutation would change, without overwriting another
// client's write. A patch is conditional on the resourceVersion that was scanned. After a conflict
// the object is read and scanned again. Only one request is in flight at a time.
#pragma once

#include "kube/rate_limiter.h"
#include "kube/session.h"
#include "scan/object.h"

#include <signal.h>

// Set the first three members, and zero the rest.
typedef struct {
    KubeSession *session;
    KubeRateLimiter rate_limiter;
    const volatile sig_atomic_t *interrupted; // ends any wait

    unsigned unanswered; // how many requests in a row got no answer, or a 401
} AuditFixer;

// Applies scan->result.patch, which scan_mutate made for *object. Afterwards the result says
// whether the change was made, and *object is the server's latest copy, or absent if it was
// deleted. Sends no patch once the scan's arena is full, which the caller checks.
void audit_fix(AuditFixer *fixer, ScanObject *scan, Value *object);

// Whether the API server has stopped answering, or has stopped accepting the credentials.
bool audit_fixer_is_disconnected(const AuditFixer *fixer);
