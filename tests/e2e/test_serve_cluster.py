"""`usher serve` with a real API server for its client."""

import signal
from concurrent.futures import ThreadPoolExecutor

from support.admission import in_force
from support.system import unique_name
from support.wire import CONFIG_MAPS, config_map, forbid, stamp


def test_the_largest_writes_pass_through_reloads(usher, serve, cluster):
    server = serve("-p", usher.write("policies.yaml", *forbid("bad"), *stamp()))
    label = {"test": unique_name("serve")}
    hooks = [server.configuration(phase, CONFIG_MAPS, objectSelector={"matchLabels": label})
             for phase in ("Mutating", "Validating")]

    def write(**data):
        obj = config_map(**data)
        obj["metadata"]["labels"] = label
        return cluster.api.dry_run(obj)

    def write_during_reload(number):
        server.send_signal(signal.SIGHUP)
        # The API server sends each of these characters as six bytes.
        return write(page="<" * (1_000_000 if number % 20 == 0 else 10))

    with in_force(cluster, *hooks), ThreadPoolExecutor(8) as pool:
        denied = write(bad="")
        assert denied.status == 422 and "no bad" in denied.message
        for reply in pool.map(write_during_reload, range(40)):
            assert reply.ok and reply.json["data"]["stamp"] == "yes", reply.text[:500]
