"""Generated objects stay while their policy passes between Kyverno, usher and nobody."""

import contextlib

from support.controller import adoption_rules
from support.engines import engine_crds, engine_webhooks, install_crds, remove_crds
from support.generating import (COPY_OF_DATA, RULES, GeneratingSite, generating, kyverno_labels,
                                made_for, with_labels)
from support.system import unique_name, wait_until


@contextlib.contextmanager
def outlasting_a_deletion(site, team):
    """Afterwards deletes a policy and waits for its clean-up, by when any other would be done."""
    name = unique_name("witness")
    site.put(generating(name, COPY_OF_DATA, flags=["synchronize"]))
    made = site.wait_for(made_for(site.trigger(name, team)))
    yield
    site.api.delete(site.source(name))
    site.wait_until_gone(made)
    wait_until(lambda: not site.is_recorded(name), "the clean-up")


def test_from_kyverno_to_usher_and_away(cluster, tmp_path):
    api, team, crds = cluster.api, cluster.namespace(), engine_crds("kyverno", "GeneratingPolicy")
    names = {way: unique_name(way) for way in ("plain", "deleted", "moved", "kept")}
    policies = {way: generating(name, COPY_OF_DATA, flags=[] if way == "plain" else ["synchronize"])
                for way, name in names.items()}
    install_crds(cluster, *crds)
    try:
        with GeneratingSite(cluster, tmp_path, RULES + adoption_rules("kyverno")) as site:
            api.patch(site.config, {"data": {"adopt": "kyverno"}})
            site.put(policies["moved"])
            with cluster.objects(engine_webhooks("kyverno")):
                site.start()
                for way in "plain", "deleted", "kept":
                    api.create(policies[way])
                triggers = {way: site.trigger(name, team) for way, name in names.items()}
                unwanted = api.create(with_labels(made_for(triggers["plain"]), kyverno_labels(
                    names["plain"], triggers["plain"])))
                site.wait_until_recorded(names["kept"])
                site.catch_up()
                assert not site.find(made_for(triggers["kept"]))
                api.delete(unwanted)
            made = {way: site.wait_for(made_for(triggers[way])) for way in names if way != "plain"}
            site.catch_up()
            assert not site.find(unwanted)

            api.create(policies["moved"])
            api.delete(site.source(names["moved"]))
            api.delete(policies["deleted"])
            site.wait_until_gone(made.pop("deleted"))

            with outlasting_a_deletion(site, team):
                api.patch(site.config, {"data": {"adopt": None}})
            api.patch(site.config, {"data": {"adopt": "kyverno"}})
            api.delete(made["kept"])
            made["kept"] = site.wait_for(made["kept"])
            with outlasting_a_deletion(site, team):
                remove_crds(cluster, *crds)
            assert [site.find(obj) for obj in made.values()] == list(made.values())
    finally:
        remove_crds(cluster, *crds)
