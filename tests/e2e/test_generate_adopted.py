"""Generated objects stay while their policy passes between Kyverno, usher and nobody."""

from support.controller import adoption_rules
from support.engines import engine_crds, engine_webhooks, install_crds, remove_crds
from support.generating import (COPY_OF_DATA, RULES, GeneratingSite, generating, kyverno_labels,
                                made_for, with_labels)
from support.system import unique_name, wait_until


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

            # The deletion of this one shows that the others' would have been confirmed by then.
            witness = generating(unique_name("witness"), COPY_OF_DATA, flags=["synchronize"])
            site.put(witness)
            of_witness = site.wait_for(made_for(site.trigger(witness["metadata"]["name"], team)))
            remove_crds(cluster, *crds)
            api.delete(site.source(witness["metadata"]["name"]))
            site.wait_until_gone(of_witness)
            wait_until(lambda: not site.is_recorded(witness["metadata"]["name"]), "the clean-up")
            assert [site.find(obj) for obj in made.values()] == list(made.values())
    finally:
        remove_crds(cluster, *crds)
