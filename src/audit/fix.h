// audit/fix.h: writes what mutation would change, without losing anybody else's write. A patch
// holds only for the resourceVersion that was judged; after a conflict the object is read and
// judged again. One request is under way at a time.
#pragma once

#include "audit/rate_limiter.h"
#include "scan/object.h"

#include <signal.h>

// Set the first two members, and zero the rest.
typedef struct {
    AuditRateLimiter pace;
    const volatile sig_atomic_t *interrupted; // ends any wait

    unsigned unanswered; // requests in a row
} AuditFixer;

// For a case whose result has a change to make, and *object as it was judged. Afterwards the result
// says how that went, and *object is as the server last gave it, or absent if it has been deleted.
void audit_fix(AuditFixer *repairer, ScanObject *work, Value *object);

// Whether the server has stopped answering, or accepting the credentials.
bool audit_fixer_is_disconnected(const AuditFixer *repairer);
