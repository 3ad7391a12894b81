"""Random pods that set the fields which the Pod Security Standards read, to good and bad values.

Most of the pods are valid. The caller asks the API server, and drops those that are not.
"""

APPARMOR = "container.apparmor.security.beta.kubernetes.io/"
SECCOMP_POD = "seccomp.security.alpha.kubernetes.io/pod"
SECCOMP = "container.seccomp.security.alpha.kubernetes.io/"

CAPABILITIES = ("AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP "
                "SETGID SETPCAP SETUID SYS_CHROOT NET_RAW SYS_TIME NET_ADMIN ALL chown CAP_CHOWN"
                ).split()
SYSCTLS = ["kernel.shm_rmid_forced", "kernel/shm_rmid_forced", "kernel.msgmax", *(
    f"net.ipv4.{name}" for name in (
        "ip_local_port_range ip_unprivileged_port_start ping_group_range tcp_syncookies "
        "ip_local_reserved_ports tcp_fin_timeout tcp_keepalive_intvl tcp_keepalive_probes "
        "tcp_keepalive_time tcp_rmem tcp_wmem ip_forward").split())]
PROFILES = [{"type": "RuntimeDefault"}, {"type": "Unconfined"},
            {"type": "Localhost", "localhostProfile": "mine"}]
SELINUX_TYPES = ["container_t", "container_init_t", "container_kvm_t", "container_engine_t",
                 "spc_t", "unconfined_t"]
VOLUMES = {
    "configMap": {"name": "a"}, "csi": {"driver": "a"}, "downwardAPI": {}, "emptyDir": {},
    "ephemeral": {"volumeClaimTemplate": {"spec": {
        "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}},
    "persistentVolumeClaim": {"claimName": "a"}, "projected": {}, "secret": {"secretName": "a"},
    "hostPath": {"path": "/"}, "nfs": {"server": "a", "path": "/"}, "gitRepo": {"repository": "a"},
    "gcePersistentDisk": {"pdName": "a"}, "awsElasticBlockStore": {"volumeID": "a"},
    "flexVolume": {"driver": "a"}, "cephfs": {"monitors": ["a"]}, "cinder": {"volumeID": "a"},
    "azureFile": {"secretName": "a", "shareName": "a"}, "portworxVolume": {"volumeID": "a"}}


class PodMaker:
    """Makes one pod. Each method whose name starts with `vary_` makes one kind of change."""

    def __init__(self, rng, name):
        self.rng, self.annotations = rng, {}
        names = rng.sample(["web", "app", "log", "db", "a-1", "z"], rng.randint(1, 4))
        self.containers = [{"name": each, "image": "app:1"} for each in names]
        inits = rng.randrange(len(names))
        self.spec = {"initContainers": self.containers[:inits],
                     "containers": self.containers[inits:]}
        self.pod = {"apiVersion": "v1", "kind": "Pod", "spec": self.spec,
                    "metadata": {"name": name, "annotations": self.annotations}}

    def make(self):
        if self.rng.random() < 0.7:
            self.harden()
        changes = [getattr(self, name) for name in dir(self) if name.startswith("vary_")]
        for change in self.rng.sample(changes, self.rng.choice([0, 1, 1, 2, 3, 5, 8])):
            change()
        if self.rng.random() < 0.1:
            self.move_to_windows()
        return self.pod

    def some(self, items, most=3):
        return self.rng.sample(items, self.rng.randint(1, min(most, len(items))))

    def contexts(self, with_pod=False):
        """The securityContexts of some containers, and perhaps that of the pod."""
        owners = self.some(self.containers + [self.spec] * with_pod)
        return [owner.setdefault("securityContext", {}) for owner in owners]

    def harden(self):
        for container in self.containers:
            container["securityContext"] = {"allowPrivilegeEscalation": False,
                                            "capabilities": {"drop": ["ALL"]}}
        for field, value in ("runAsNonRoot", True), ("seccompProfile", PROFILES[0]):
            for owner in self.rng.choice([[self.spec], self.containers, self.containers[1:]]):
                owner.setdefault("securityContext", {})[field] = value

    def move_to_windows(self):
        self.spec["os"] = {"name": "windows"}
        for field in "hostPID", "hostIPC", "hostUsers":
            self.spec.pop(field, None)
        for owner in self.spec, *self.containers:
            context = owner.get("securityContext", {})
            for field in set(context) - {"runAsNonRoot", "windowsOptions"}:
                del context[field]

    def vary_apparmor(self):
        for context in self.contexts(with_pod=True):
            context["appArmorProfile"] = self.rng.choice(PROFILES)

    def vary_apparmor_annotations(self):
        for container in self.some(self.containers):
            self.annotations[APPARMOR + container["name"]] = self.rng.choice(
                ["", "runtime/default", "localhost/mine", "unconfined", "unconfined"])

    def vary_capabilities(self):
        for context in self.contexts():
            context.setdefault("capabilities", {})["add"] = self.rng.choices(
                CAPABILITIES, k=self.rng.randint(0, 4))

    def vary_dropped_capabilities(self):
        for context in self.contexts():
            context.setdefault("capabilities", {})["drop"] = self.some(["ALL", "all", "KILL"])

    def vary_escalation(self):
        for context in self.contexts():
            context["allowPrivilegeEscalation"] = self.rng.choice([True, False, None])

    def vary_host_namespaces(self):
        for field in self.some(["hostNetwork", "hostPID", "hostIPC"]):
            self.spec[field] = self.rng.random() < 0.8

    def vary_host_ports(self):
        for container in self.some(self.containers):
            protocol = self.rng.choice(["TCP", "UDP", "SCTP"])
            container["ports"] = [
                {"containerPort": port, "hostPort": self.rng.choice([0, port, port]),
                 "protocol": protocol} for port in self.some([9, 53, 80, 443, 8080, 10250])]

    def vary_host_process(self):
        self.spec["hostNetwork"], value = True, self.rng.random() < 0.8
        for owner in self.rng.choice([[self.spec], self.containers, [self.spec, *self.containers]]):
            owner.setdefault("securityContext", {})["windowsOptions"] = {"hostProcess": value}

    def vary_privileged(self):
        for context in self.contexts():
            context.update(privileged=self.rng.random() < 0.7, allowPrivilegeEscalation=None)

    def vary_probes(self):
        for container in self.some(self.containers):
            if container in self.spec["initContainers"]:
                container["restartPolicy"] = "Always"
            for field in self.some(["livenessProbe", "readinessProbe", "startupProbe",
                                    "postStart", "preStop"]):
                owner = container if "Probe" in field else container.setdefault("lifecycle", {})
                owner[field] = {self.rng.choice(["httpGet", "tcpSocket"]): {
                    "port": 80, "host": self.rng.choice(["", "b.example", "a.example", "::1"])}}

    def vary_proc_mount(self):
        self.spec["hostUsers"] = False
        for context in self.contexts():
            context["procMount"] = self.rng.choice(["Default", "Unmasked", "Unmasked"])

    def vary_run_as_non_root(self):
        for context in self.contexts(with_pod=True):
            context["runAsNonRoot"] = self.rng.choice([True, False, None])

    def vary_run_as_user(self):
        for context in self.contexts(with_pod=True):
            context["runAsUser"] = self.rng.choice([0, 0, 1000])

    def vary_seccomp(self):
        for context in self.contexts(with_pod=True):
            context["seccompProfile"] = self.rng.choice([*PROFILES, None])

    def vary_seccomp_annotations(self):
        keys = [SECCOMP_POD, SECCOMP + "absent", *(SECCOMP + c["name"] for c in self.containers)]
        for key in self.some(keys):
            self.annotations[key] = self.rng.choice(
                ["runtime/default", "docker/default", "localhost/mine", "unconfined", "unconfined"])

    def vary_selinux(self):
        values = {"type": SELINUX_TYPES, "user": ["", "root"], "role": ["", "r"], "level": ["s0"]}
        for context in self.contexts(with_pod=True):
            context["seLinuxOptions"] = {field: self.rng.choice(values[field])
                                         for field in self.some(list(values))}

    def vary_sysctls(self):
        self.spec.setdefault("securityContext", {})["sysctls"] = [
            {"name": name, "value": "1"} for name in self.some(SYSCTLS, 5)]

    def vary_volumes(self):
        sources = self.rng.choices([*VOLUMES, *["hostPath"] * 5], k=self.rng.randint(1, 4))
        self.spec["volumes"] = [{"name": f"v{9 - index}", source: VOLUMES[source]}
                                for index, source in enumerate(sources)]
