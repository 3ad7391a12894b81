// doctor/checks/calls.h: the checks of whether the API server can reach a webhook and trusts it.
#pragma once

#include "doctor/checks.h"

extern const DoctorCheck check_service_missing;
extern const DoctorCheck check_service_port_missing;
extern const DoctorCheck check_no_ready_endpoints;
extern const DoctorCheck check_tunnel_down;
extern const DoctorCheck check_proxy_intercepts;
extern const DoctorCheck check_pod_network_unreachable;
extern const DoctorCheck check_service_selects_wrong_pods;
extern const DoctorCheck check_port_not_listening;
extern const DoctorCheck check_network_policy_blocks;
extern const DoctorCheck check_port_blocked;
extern const DoctorCheck check_mesh_intercepts;
extern const DoctorCheck check_tls_handshake_failed;
extern const DoctorCheck check_ca_bundle_missing;
extern const DoctorCheck check_cert_expired;
extern const DoctorCheck check_cert_name_mismatch;
extern const DoctorCheck check_ca_mismatch;
extern const DoctorCheck check_call_failed;
extern const DoctorCheck check_cert_expiring;
