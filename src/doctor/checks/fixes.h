// doctor/checks/fixes.h: builds the fix commands that several checks print.
#pragma once

#include "doctor/evidence/admitter.h"
#include "doctor/evidence/pod.h"
#include "doctor/findings.h"

// One operation of a JSON Patch. `value` may be absent.
Value fix_patch_operation(Arena *arena, const char *op, Str path, Value value);

// The `object` of a DoctorChange.
Str fix_object_key(Arena *arena, Str resource, Str namespace_name, Str name);

// Adds the command that applies a JSON Patch to a cluster-scoped object.
void fix_patch_object(DoctorFinding *finding, Value document, Value operations);

// Suggests "kubectl VERB RESOURCE NAME" for a cluster-scoped object. It is never a command, since
// `edit` needs a terminal and `delete` a decision.
void fix_kubectl(DoctorFinding *finding, const char *verb, Value object);

// Adds the command that sets one field of a webhook, such as "timeoutSeconds" or
// "clientConfig/caBundle". The patch tests the webhook's name first, so it changes nothing if the
// list has been reordered.
void fix_patch_webhook(DoctorFinding *finding, const DoctorWebhook *webhook, const char *field,
                       Value value);

// The text of the command that starts the list of a CHANGE_STARTS_LIST with `items`.
Str fix_list_command(const DoctorReport *report, const DoctorChange *change, Value items);

typedef bool FixIsLeftover(const DoctorReport *report, const DoctorWebhook *webhook);

// Adds the command that removes an admission webhook from its configuration. If `is_leftover` holds
// for all the configuration's other webhooks, the command deletes the configuration.
void fix_remove_webhook(DoctorFinding *finding, const DoctorWebhook *webhook,
                        FixIsLeftover *is_leftover);

// Adds the command that sets a value within the rules of a webhook or policy. `pointer` is relative
// to the list of rules: "/0/resources", or "/-" to append.
void fix_set_in_rules(DoctorFinding *finding, const DoctorAdmitter *admitter, Str pointer,
                      Value value);

// Adds the command that appends to the webhook's list at the dotted `path`, and creates the list if
// it is missing.
void fix_append_to_webhook(DoctorFinding *finding, const DoctorWebhook *webhook, const char *path,
                           Value item);

// Adds the command that gives a webhook or policy one more match condition.
void fix_add_condition(DoctorFinding *finding, const DoctorAdmitter *admitter, const char *name,
                       const char *expression);

// An entry of matchExpressions that leaves out these namespaces.
Value fix_namespace_exclusion(Arena *arena, const StrVec *namespaces);

// " (now IMAGE)", for the image of the webhook's first pod, or empty. `webhook` may be NULL.
Str fix_describe_image(Arena *arena, const DoctorWebhook *webhook);

// Joins names for a sentence: "a, b and c", or "a, b, c, d, e and 4 more".
Str doctor_join_names(Arena *arena, const StrVec *names);

// Adds the command that patches the backend's Service. `field` is that of its DoctorChange.
void fix_patch_service(DoctorFinding *finding, const DoctorBackend *backend, Str field,
                       Value patch);

// Adds the command that merges `template` into the template of the pod's workload, if it has one.
void fix_pod_template(DoctorFinding *finding, const DoctorBackend *backend, Value pod, Str field,
                      Value template);

// Adds the command that sends the finding's webhook to `port` of its pods. That changes the
// Service's targetPort, unless another of the Service's ports leads there already.
void fix_target_port(DoctorFinding *finding, const DoctorBackend *backend, int64_t port);

// Adds the command that makes the process listen on `port`. Returns false if there is no such
// command.
bool fix_listener(DoctorFinding *finding, const DoctorBackend *backend, Value pod,
                  const PodPortSetting *setting, int64_t port);

// Withholds the finding's commands if something else needs the listener to stay on its old port.
void fix_guard_listener(DoctorFinding *finding, const DoctorBackend *backend, Value pod,
                        int64_t old_port);

// Adds the command that restarts the workload of an endpoint, if it has one.
void fix_restart(DoctorFinding *finding, const DoctorBackend *backend,
                 const DoctorEndpoint *endpoint);

// The argument for `kubectl label` that sets a label ("key=value"), or removes it if `value` is
// absent.
Str fix_label_argument(Arena *arena, Str key, Value value);
