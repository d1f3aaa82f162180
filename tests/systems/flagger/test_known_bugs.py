"""What Flagger's known bugs cost a review."""

from servegate.engine.evaluate import Engine
from servegate.engine.kinds import ANY_CONFIG_MAP
from servegate.engine.store import Store
from servegate.rules.registry import built_in_rules, known_bugs
from tests.support.engine import evaluate
from tests.support.known_bugs import objects_of


def test_they_read_no_config_map_that_the_rule_on_missing_ones_does_not(monkeypatch):
    bug = known_bugs()["bug-flagger-binary-data-dropped"]
    objects = objects_of(bug, "triggers")
    pod = objects[1]["spec"]["template"]["spec"]
    pod["volumes"].append({"name": "spare", "configMap": {"name": "spare", "optional": True}})
    for number in range(15):
        pod["volumes"].append(
            {"name": f"keys-{number}", "secret": {"secretName": f"keys-{number}"}}
        )
        pod["volumes"].append({"name": f"files-{number}", "configMap": {"name": f"files-{number}"}})

    def names_read(rule):
        names = set()

        def fetch(store, resource, namespace, name):
            if resource is ANY_CONFIG_MAP:
                names.add(name)
            return store.get(resource, namespace, name)

        monkeypatch.setattr(Store, "fetch", fetch)
        evaluate(objects[0], Engine([rule]), cluster=objects, controllers=["flagger@1.44.0"])
        return names

    assert {"shop"} < names_read(bug) <= names_read(built_in_rules()["flagger-target-config"])
