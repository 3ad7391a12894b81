#include "host/quota.h"
#include "support/folder.h"

static void the_tightest_v2_quota_counts(void **state) {
    (void)state;
    assert_int_equal(quota_cpus("."), SIZE_MAX);
    put_file("proc/self/cgroup", STR("0::/pods/one\n"));
    put_file("sys/fs/cgroup/pods/one/cpu.max", STR("max 100000\n"));
    assert_int_equal(quota_cpus("."), SIZE_MAX);
    put_file("sys/fs/cgroup/pods/cpu.max", STR("250000 100000\n"));
    assert_int_equal(quota_cpus("."), 3);
    put_file("sys/fs/cgroup/pods/one/cpu.max", STR("200000 100000\n"));
    assert_int_equal(quota_cpus("."), 2);
    put_file("sys/fs/cgroup/cpu.max", STR("10000 100000\n"));
    assert_int_equal(quota_cpus("."), 1);
}

static void a_v1_container_has_its_quota_at_the_mount(void **state) {
    (void)state;
    put_file("proc/self/cgroup", STR("5:cpuset:/a\n4:cpu,cpuacct:/docker/abc\n"));
    put_file("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", STR("100000\n"));
    put_file("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", STR("-1\n"));
    assert_int_equal(quota_cpus("."), SIZE_MAX);
    put_file("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", STR("150000\n"));
    assert_int_equal(quota_cpus("."), 2);
}

static void the_tightest_v2_memory_limit_counts(void **state) {
    (void)state;
    put_file("proc/self/cgroup", STR("0::/pods/one\n"));
    put_file("sys/fs/cgroup/pods/one/memory.max", STR("max\n"));
    assert_int_equal(quota_memory("."), SIZE_MAX);
    put_file("sys/fs/cgroup/pods/memory.max", STR("134217728\n"));
    assert_int_equal(quota_memory("."), 128 * MIB);
}

static void a_v1_memory_limit_may_only_seem_to_be_one(void **state) {
    (void)state;
    put_file("proc/self/cgroup", STR("4:memory:/docker/abc\n"));
    put_file("sys/fs/cgroup/memory/memory.limit_in_bytes", STR("9223372036854771712\n"));
    assert_int_equal(quota_memory("."), SIZE_MAX);
    put_file("sys/fs/cgroup/memory/memory.limit_in_bytes", STR("67108864\n"));
    assert_int_equal(quota_memory("."), 64 * MIB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_NEW_FOLDER(the_tightest_v2_quota_counts),
        IN_NEW_FOLDER(a_v1_container_has_its_quota_at_the_mount),
        IN_NEW_FOLDER(the_tightest_v2_memory_limit_counts),
        IN_NEW_FOLDER(a_v1_memory_limit_may_only_seem_to_be_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
