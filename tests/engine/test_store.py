import pytest

from lab.cluster import reference
from servegate.engine.cluster import Index, Unreadable, View
from servegate.engine.kinds import SERVICE
from servegate.engine.store import Store
from servegate.objects.raw import labels_of, name_of
from servegate.platform.ingress.kinds import INGRESS

BY_TEAM = Index(SERVICE, lambda service: labels_of(service).values())


def service(name, **labels):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "labels": labels}}


def names(objects):
    return [name_of(obj) for obj in objects]


def test_an_index_follows_changes():
    store = Store([BY_TEAM])
    for obj in (service("b", team="x"), service("a", team="x", again="x"), service("b", team="y")):
        store.add(obj, "default")
    assert names(store.lookup(BY_TEAM, "x")) == ["a"]
    store.remove(SERVICE, "default", "a")
    assert store.lookup(BY_TEAM, "x") == []
    assert names(store.scan(SERVICE)) == ["b"]


def test_a_key_keeps_its_other_objects_and_a_fork_its_own():
    store = Store([BY_TEAM])
    store.add(service("a", team="x"), "default")
    before = store.fork()
    for name in "bc":
        store.add(service(name, team="x"), "default")
    full = store.fork()
    for left in (["b", "c"], ["c"], []):
        store.remove(SERVICE, "default", store.names(BY_TEAM, "x")[0])
        assert store.names(BY_TEAM, "x") == left
    assert before.names(BY_TEAM, "x") == ["a"]
    assert full.names(BY_TEAM, "x") == ["a", "b", "c"]


def test_a_view_is_computed_again_only_when_its_index_changes():
    computed = []
    view = View(lambda cluster: computed.append(names(cluster.lookup(BY_TEAM, "x"))), (BY_TEAM,))
    store = Store([view])
    for obj in (service("a", team="x"), service("unindexed"), service("b", team="x")):
        store.add(obj, "default")
        store.view(view)
    assert computed == [["a"], ["a", "b"]]


def test_absent_and_unreadable_are_different_answers():
    store = Store([SERVICE])
    assert store.get(SERVICE, "default", "a") is None
    store.fail(SERVICE, "forbidden")
    with pytest.raises(Unreadable, match="forbidden"):
        store.get(SERVICE, "default", "a")
    store.replace(SERVICE, [reference("v1", "Service", "a", "default")])
    assert name_of(store.get(SERVICE, "default", "a")) == "a"


def test_a_listing_that_breaks_off_replaces_nothing():
    def broken():
        yield reference("v1", "Service", "new", "default")
        raise Unreadable("dropped")

    store = Store([SERVICE])
    store.add(service("old"), "default")
    with pytest.raises(Unreadable):
        store.replace(SERVICE, broken())
    assert names(store.scan(SERVICE)) == ["old"]


def test_reading_what_was_not_declared_is_a_bug():
    with pytest.raises(LookupError):
        Store([SERVICE]).get(INGRESS, "default", "a")
